// Dragging files and folders into an upload form. Without scripts the file chooser still works.
for (const zone of document.querySelectorAll("[data-dropzone]")) {
  const chooser = zone.querySelector("input[type=file]");
  const paths = zone.querySelector("input[name=paths]");
  const list = zone.querySelector("[data-chosen]");
  let chosen = [];

  const show = () => {
    const transfer = new DataTransfer();
    chosen.forEach(({ file }) => transfer.items.add(file));
    chooser.files = transfer.files;
    // Browsers send only a file's own name, but before/ and after/ mean something.
    paths.value = JSON.stringify(chosen.map(({ path }) => path));
    list.replaceChildren(
      ...chosen.map((entry) => {
        const item = document.createElement("li");
        const remove = Object.assign(document.createElement("button"), {
          type: "button",
          className: "link",
          textContent: "Remove",
          ariaLabel: `Remove ${entry.path}`,
          onclick: () => {
            chosen = chosen.filter((other) => other !== entry);
            show();
          },
        });
        item.append(entry.path, " ", remove);
        return item;
      }),
    );
  };

  async function* filesIn(entry) {
    if (entry.isFile) {
      const file = await new Promise((done, fail) => entry.file(done, fail));
      yield { file, path: entry.fullPath.slice(1) };
      return;
    }
    const reader = entry.createReader();
    // A folder is listed in portions, until one comes back empty.
    for (let some; (some = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
      for (const child of some) yield* filesIn(child);
    }
  }

  chooser.addEventListener("change", () => {
    chosen.push(...[...chooser.files].map((file) => ({ file, path: file.name })));
    show();
  });
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    for (const [entry, file] of dropped) {
      if (entry) for await (const found of filesIn(entry)) chosen.push(found);
      else chosen.push({ file, path: file.name });
    }
    show();
  });
}

// A section that updates itself keeps what the reader had opened in it.
let opened = [];
const sections = () => [...document.querySelectorAll("#live details")];
document.addEventListener("htmx:beforeSwap", () => (opened = sections().map((one) => one.open)));
document.addEventListener("htmx:afterSwap", () => sections().forEach((one, n) => (one.open = opened[n] ?? one.open)));
document.querySelector(".errors")?.focus();
