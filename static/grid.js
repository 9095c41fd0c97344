// The grid and the racks hold thousands of links. Each is one stop for the Tab key, and the arrow keys move within it.
const linksIn = (region) => [...region.querySelectorAll("a")];
const regions = () => [...document.querySelectorAll("[data-arrows]")];

function makeOneStop() {
  for (const region of regions()) linksIn(region).forEach((link, place) => (link.tabIndex = place ? -1 : 0));
}

// The nearest link in a direction, keeping to the same row or column where there is one.
function neighbour(link, links, key) {
  const isVertical = key === "ArrowUp" || key === "ArrowDown";
  const step = key === "ArrowUp" || key === "ArrowLeft" ? -1 : 1;
  if (!isVertical) return links[links.indexOf(link) + step];
  const cell = link.closest("td, th");
  if (cell) {
    const rows = cell.closest("table").rows;
    for (let down = cell.parentNode.rowIndex + step; rows[down]; down += step) {
      const found = rows[down].cells[cell.cellIndex].querySelector("a");
      if (found) return found;
    }
    return null;
  }
  const from = link.getBoundingClientRect();
  const distance = (other) => {
    const to = other.getBoundingClientRect();
    const down = (to.top - from.top) * step;
    return down > 2 ? down + 3 * Math.abs(to.left - from.left) : Infinity;
  };
  const [least, nearest] = links.map((other) => [distance(other), other]).reduce((a, b) => (b[0] < a[0] ? b : a));
  return least < Infinity ? nearest : null;
}

addEventListener("keydown", (event) => {
  const region = event.target.closest("[data-arrows]");
  if (!region || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  event.preventDefault();
  neighbour(event.target, linksIn(region), event.key)?.focus();
});

addEventListener("focusin", ({ target }) => {
  const stop = target.closest?.("[data-arrows]")?.querySelector('a[tabindex="0"]');
  if (!stop || !target.matches("a")) return;
  stop.tabIndex = -1;
  target.tabIndex = 0;
});

// Whoever points at a cell reads what a screen reader would say.
addEventListener("mouseover", ({ target }) => {
  if (target.matches("[data-arrows] a")) target.title = target.ariaLabel ?? target.textContent;
});

// New evidence replaces the page's content. The reader stays where they were in the grid.
let kept = [];
document.addEventListener("htmx:beforeSwap", () => {
  kept = regions().map((region) => ({
    left: region.scrollLeft,
    top: region.scrollTop,
    focused: region.querySelector(":focus")?.href,
  }));
});
document.addEventListener("htmx:afterSwap", () => {
  makeOneStop();
  regions().forEach((region, place) => {
    region.scrollTo(kept[place] ?? {});
    linksIn(region).find((link) => link.href === kept[place]?.focused)?.focus({ preventScroll: true });
  });
});
makeOneStop();
