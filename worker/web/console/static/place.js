// Keeps a reader's place from page to page: the row they opened, and what they are typing.

const draft = document.querySelector("[data-draft]");
const { viewer } = document.body.dataset;

// The row goes into the list's address, so that Back finds it as the "Asks" link does.
addEventListener("click", (event) => {
  const row = event.target.closest("#listing li");
  if (row) history.replaceState(null, "", `#${row.id}`);
});

// The row may have left the page: newer asks push it off, and an open ask ends.
function focusRow() {
  if (!location.hash.startsWith("#row-")) return;
  history.scrollRestoration = "manual";
  const row = document.getElementById(location.hash.slice(1));
  if (row) row.querySelector("a").focus();
  else document.getElementById("asks")?.scrollIntoView();
}

// Going Back to a page that answered a form would ask to send the form again. This makes it a GET.
const address = document.querySelector("main").dataset.refresh;
if (address) history.replaceState(null, "", address + location.hash);

// Drafts outlast a session, but not a change of viewer.
if (viewer && viewer !== sessionStorage.getItem("viewer")) {
  sessionStorage.clear();
  sessionStorage.setItem("viewer", viewer);
}

// A draft is dropped only when the server, having taken it, names it in the address.
const sent = new URLSearchParams(location.hash.slice(1)).get("sent");
if (sent) {
  sessionStorage.removeItem(sent);
  history.replaceState(null, "", location.pathname + location.search);
}

// The nonce is kept with the draft, so a draft that is sent twice makes one ask.
function saveDraft() {
  const { csrf, ...typed } = Object.fromEntries(new FormData(draft));
  sessionStorage.setItem(draft.dataset.draft, JSON.stringify(typed));
}

function restoreDraft() {
  const typed = JSON.parse(sessionStorage.getItem(draft.dataset.draft)) ?? {};
  for (const [name, value] of Object.entries(typed)) {
    if (!draft.elements[name]) continue;
    draft.elements[name].value = value;
    if (value) draft.querySelector(`[name=${name}]`).closest("details")?.setAttribute("open", "");
  }
}

addEventListener("pageshow", (event) => {
  if (event.persisted) draft?.reset();
  if (draft) restoreDraft();
  focusRow();
});
draft?.addEventListener("input", saveDraft);
draft?.addEventListener("submit", saveDraft);
document.getElementById("sign-out")?.addEventListener("submit", () => sessionStorage.clear());

addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
