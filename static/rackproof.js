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

// The second half of a double click sends nothing.
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit") event.preventDefault();
});

// A section that updates itself keeps what the reader had opened in it.
let opened = [];
const sections = () => [...document.querySelectorAll("#live details")];
document.addEventListener("htmx:beforeSwap", () => (opened = sections().map((one) => one.open)));
document.addEventListener("htmx:afterSwap", () => sections().forEach((one, n) => (one.open = opened[n] ?? one.open)));
document.querySelector(".errors")?.focus();

// Dragging across a chart on the time axis fills in the zoom form, which also works by keyboard.
const zoom = document.querySelector("form#zoom");
for (const chart of zoom ? document.querySelectorAll("svg[data-zoom]") : []) {
  const [start, end, left, right] = chart.dataset.zoom.split(" ").map(Number);
  const share = (event) => (event.clientX - chart.getBoundingClientRect().x) / chart.getBoundingClientRect().width;
  const second = (at) => start + (end - start) * Math.min(Math.max((at - left) / (right - left), 0), 1);
  chart.addEventListener("mousedown", (down) => {
    down.preventDefault();
    const band = chart.appendChild(document.createElementNS(chart.namespaceURI, "rect"));
    const ends = (event) => [share(down), share(event)].sort((a, b) => a - b);
    const draw = (event) => {
      const [from, to] = ends(event);
      Object.entries({ x: `${100 * from}%`, width: `${100 * (to - from)}%`, height: "100%", fill: "#14549c33" }).forEach(([name, value]) => band.setAttribute(name, value));
    };
    addEventListener("mousemove", draw);
    addEventListener("mouseup", (event) => {
      removeEventListener("mousemove", draw);
      band.remove();
      const [from, to] = ends(event);
      if (to - from < 0.005) return;
      zoom.elements.start.value = Math.floor(second(from));
      zoom.elements.end.value = Math.ceil(second(to));
      zoom.submit();
    }, { once: true });
  });
}

// Times show in this zone, until the person chooses another under Account.
document.cookie = `rackproof_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; samesite=lax`;
