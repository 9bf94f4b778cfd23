// Zooming and searching in the picture that flame_svg.c draws.
"use strict";

{
  const MARGIN = 10, WIDTH = 1180, CHARACTER_WIDTH = 7, ROUNDING = 0.002;
  const searchLink = /** @type {Element} */ (document.getElementById("search"));
  const boxes = Array.from(document.querySelectorAll("#frames > g"), (group) => {
    const [title, rect, text] = Array.from(group.children);
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    const name = String(title.textContent).replace(/ \([^(]*$/, "");
    return { group, rect, text, name, x, y, width };
  });

  /** @param {typeof boxes[0]} focus */
  const zoom = (focus) => {
    const scale = WIDTH / focus.width;
    for (const box of boxes) {
      const from = Math.max(box.x, focus.x);
      const overlap = Math.min(box.x + box.width, focus.x + focus.width) - from;
      const x = MARGIN + (from - focus.x) * scale, width = Math.max(0, overlap * scale);
      const room = Math.floor((width - 6) / CHARACTER_WIDTH);
      box.group.classList.toggle("hidden", overlap < ROUNDING);
      box.group.classList.toggle("caller", box.y > focus.y);
      box.rect.setAttribute("x", String(x));
      box.rect.setAttribute("width", String(width));
      box.text.setAttribute("x", String(x + 3));
      box.text.textContent =
        box.name.length <= room ? box.name : room > 2 ? `${box.name.slice(0, room - 1)}…` : "";
    }
  };

  /** @param {string} wanted */
  const search = (wanted) => {
    let covered = 0, end = 0;
    for (const box of boxes.slice().sort((a, b) => a.x - b.x)) {
      const found = wanted !== "" && box.name.toLowerCase().includes(wanted.toLowerCase());
      box.group.classList.toggle("found", found);
      if (!found || box.x + box.width <= end) continue;
      covered += box.x + box.width - Math.max(end, box.x);
      end = box.x + box.width;
    }
    searchLink.textContent =
      wanted ? `${wanted}: ${((100 * covered) / WIDTH).toFixed(1)}%` : "Search";
  };

  for (const box of boxes) box.group.addEventListener("click", () => zoom(box));
  searchLink.addEventListener("click", () => search(prompt("Find frames that contain") || ""));
  search("");
  // One deep stack may make the picture tall, and all that is wide lies at its foot.
  addEventListener("load", () => scrollTo(0, document.documentElement.scrollHeight));
}
