// The table of requirements marks what is unsaved, and saves it before the page is left.
const draft = document.querySelector("form#draft");
const fields = [...draft.querySelectorAll("[data-saved]")];
const typedIn = (field) =>
  field.type === "checkbox" ? (field.checked ? "on" : "") : field.value.trim().replace(/\s+/g, " ");
const unsavedFields = () => fields.filter((field) => typedIn(field) !== field.dataset.saved);
let isLeaving = false;

function markUnsaved() {
  const unsaved = unsavedFields();
  draft.querySelectorAll(".unsaved").forEach((field) => field.classList.remove("unsaved"));
  unsaved.forEach((field) => field.classList.add("unsaved"));
  const rows = new Set(unsaved.map((field) => field.closest("tr"))).size;
  // Saving leads back to the row, far below the page's own message.
  const isJustSaved = !rows && location.hash && document.querySelector("main > .notice.pass");
  const status = document.querySelector("#unsaved");
  status.className = rows ? "warn" : "pass";
  status.textContent = rows ? `${rows} row${rows > 1 ? "s" : ""} not saved` : isJustSaved ? "✓ Saved" : "";
}

draft.addEventListener("input", ({ target }) => {
  // Rows that are judged by one file have one owner.
  const artifact = target.closest("[data-artifact]")?.dataset.artifact;
  for (const other of artifact ? draft.querySelectorAll("[data-artifact]") : []) {
    if (other.dataset.artifact === artifact) other.querySelector("select").value = target.value;
  }
  markUnsaved();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || link.origin !== location.origin) return;
  if ("discards" in link.dataset) isLeaving = true;
  if (isLeaving || link.getAttribute("href").startsWith("#") || !unsavedFields().length) return;
  event.preventDefault();
  // A download would leave this page standing with what it showed before the save.
  const isADownload = "downloads" in link.dataset;
  if (isADownload) sessionStorage.setItem("download", link.id);
  const button = Object.assign(document.createElement("button"), {
    hidden: true,
    name: "next",
    value: isADownload ? "" : link.pathname + link.search + link.hash,
  });
  draft.requestSubmit(draft.appendChild(button));
});

draft.addEventListener("submit", () => (isLeaving = true));
// The Back button may bring the page back as it was left.
draft.addEventListener("input", () => (isLeaving = false));
addEventListener("beforeunload", (event) => {
  if (!isLeaving && unsavedFields().length) event.preventDefault();
});
addEventListener("pageshow", markUnsaved);

const awaitedDownload = document.getElementById(sessionStorage.getItem("download"));
sessionStorage.removeItem("download");
if (awaitedDownload && !unsavedFields().length) addEventListener("load", () => awaitedDownload.click());
