// Keeps a reader's place from page to page: the row they opened, and the ask they are drafting.

const draft = document.getElementById("draft");

// The row goes into the list's address, so that Back finds it as the "Asks" link does.
addEventListener("click", (event) => {
  const row = event.target.closest("#listing li");
  if (row) history.replaceState(null, "", `#${row.id}`);
});

// The row may have left the list, as an open ask does when it settles.
function focusRow() {
  if (!location.hash.startsWith("#row-")) return;
  const row = document.getElementById(location.hash.slice(1));
  if (row) row.querySelector("a").focus();
  else document.getElementById("asks")?.scrollIntoView();
}

// Going Back to a page that answered a form would ask to send the form again. This makes it a GET.
if (document.querySelector("[data-refresh]")) history.replaceState(null, "", location.href);

// The nonce is kept with the draft, so a draft that is sent twice makes one ask.
function saveDraft() {
  const { csrf, ...typed } = Object.fromEntries(new FormData(draft));
  sessionStorage.setItem("draft", JSON.stringify(typed));
}

function restoreDraft() {
  for (const [name, value] of Object.entries(JSON.parse(sessionStorage.getItem("draft")) ?? {})) {
    const field = draft.elements[name];
    field.value = value;
    if (value) field.closest("details")?.setAttribute("open", "");
  }
}

// A draft is dropped only once sending it has led to an ask's page.
addEventListener("pageshow", (event) => {
  if (sessionStorage.getItem("sent") && document.getElementById("ask-page")) sessionStorage.removeItem("draft");
  sessionStorage.removeItem("sent");
  if (event.persisted) draft?.reset();
  if (draft) restoreDraft();
  focusRow();
});
draft?.addEventListener("input", saveDraft);
draft?.addEventListener("submit", () => {
  saveDraft();
  sessionStorage.setItem("sent", "true");
});
document.getElementById("sign-out")?.addEventListener("submit", () => sessionStorage.clear());

addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
