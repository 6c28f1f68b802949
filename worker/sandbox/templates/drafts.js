// Answering one question reloads the page. This keeps what was typed under the others.

for (const form of document.forms) {
  const key = form.elements.question_id.value;
  for (const [name, value] of JSON.parse(sessionStorage.getItem(key)) ?? []) form.elements[name].value = value;
  form.oninput = () => sessionStorage.setItem(key, JSON.stringify([...new FormData(form)]));
  form.onsubmit = () => sessionStorage.removeItem(key);
}
