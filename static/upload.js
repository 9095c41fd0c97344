const LARGE_BYTES = 8 * 2 ** 20;
const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));

// Gives the file's receipt. It asks the portal what is missing, so it goes on where any earlier try ended.
async function sendInPieces(zone, { file, path }) {
  const bar = zone.querySelector("progress");
  const say = (words) => (zone.querySelector("[data-sending]").textContent = words);
  const most = Number(zone.dataset.most);
  if (most && file.size > most) throw Error(`${path} may be at most ${most / 2 ** 30} GiB. Split it, or gzip it.`);

  async function post(fields) {
    const body = new FormData();
    const csrfmiddlewaretoken = zone.closest("form").elements.csrfmiddlewaretoken.value;
    const fingerprint = `${file.lastModified} ${file.name}`;
    for (const entry of Object.entries({ csrfmiddlewaretoken, fingerprint, size: file.size, ...fields })) {
      body.append(...entry);
    }
    for (let seconds = 1; ; seconds = Math.min(2 * seconds, 30)) {
      const request = { method: "POST", body, redirect: "manual", signal: AbortSignal.timeout(600_000) };
      const response = await fetch(zone.dataset.dropzone, request).catch(() => null);
      const answer = await response?.json().catch(() => null);
      if (response?.ok && answer) return answer;
      if (response?.status === 507) throw Error("The portal's disk is full. Tell its operator.");
      if (response && !response.ok && response.status < 500) {
        throw Error(answer?.detail ?? `Reload this page, and choose ${path} again. What was sent is kept.`);
      }
      say(`The portal does not answer. The upload of ${path} goes on as soon as it does.`);
      await pause(seconds);
    }
  }

  bar.hidden = false;
  for (;;) {
    const { receipt, missing, bytes, trouble } = await post({});
    if (receipt) return receipt;
    const started = Date.now();
    bar.max = Math.ceil(file.size / bytes);
    for (const [sent, number] of missing.entries()) {
      bar.value = bar.max - missing.length + sent;
      const minutes = Math.ceil((((Date.now() - started) / sent) * (missing.length - sent)) / 60_000);
      const left = !sent ? "" : minutes > 1 ? `, about ${minutes} minutes left` : ", under a minute left";
      say(`Sending ${path}: ${Math.floor(100 * bar.position)} %${left}. Keep this page open.`);
      const content = await file.slice(number * bytes, (number + 1) * bytes).arrayBuffer().catch(() => {
        throw Error(`${path} has changed or moved. Remove it here, and choose it again.`);
      });
      await post({ number, piece: new Blob([content]) });
    }
    bar.value = bar.max;
    say(`Storing ${path}. ${trouble}`);
    if (!missing.length) await pause(1);
  }
}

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

  // Large files go ahead in pieces, and the form then carries only their receipts.
  let isSending = false;
  chooser.form.addEventListener("submit", async (event) => {
    const large = chosen.filter(({ file }) => file.size > LARGE_BYTES);
    if (!large.length) return;
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    try {
      for (const entry of large) {
        const value = `${await sendInPieces(zone, entry)} ${entry.path}`;
        zone.append(Object.assign(document.createElement("input"), { type: "hidden", name: "transferred", value }));
        chosen = chosen.filter((other) => other !== entry);
        show();
      }
      chooser.form.requestSubmit(event.submitter);
    } catch (error) {
      zone.querySelector("[data-sending]").textContent = error.message;
    } finally {
      isSending = false;
    }
  });
}
