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
