// Answering one question reloads the page. This keeps the reader's place, and what was typed
// under the other questions.

for (const form of document.forms) {
  const key = form.elements.question_id.value;
  for (const [name, value] of JSON.parse(sessionStorage.getItem(key)) ?? []) form.elements[name].value = value;
  form.oninput = () => sessionStorage.setItem(key, JSON.stringify([...new FormData(form)]));
  form.onsubmit = () => {
    sessionStorage.removeItem(key);
    sessionStorage.setItem("scrolled", scrollY);
  };
}

const scrolled = Number(sessionStorage.getItem("scrolled"));
sessionStorage.removeItem("scrolled");
if (scrolled && document.querySelector(".recorded")) scrollTo(0, scrolled);
