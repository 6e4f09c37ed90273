// Zoom and search for the flame graph. The server lays it out, with each caller before its callees.
"use strict";

{
  const section = document.getElementById("flame");
  const search = section.querySelector("input");
  const boxes = [...section.querySelectorAll(".flame button")].map((element) => {
    const { depth, start, width, base, head, place } = element.dataset;
    return { element, depth: +depth, start: +start, width: +width, base: +base, head: +head, place: place.toLowerCase() };
  });
  const boxOf = (event) => boxes.find(({ element }) => element.contains(event.target));
  const holds = (outer, inner) => {
    const middle = inner.start + inner.width / 2;
    return outer.depth <= inner.depth && outer.start <= middle && middle <= outer.start + outer.width;
  };

  const zoom = (chosen) => {
    for (const box of boxes) {
      const above = holds(box, chosen);
      box.element.hidden = !above && !holds(chosen, box);
      box.element.classList.toggle("caller", above && box !== chosen);
      box.element.style.left = above ? "0" : `${(100 * (box.start - chosen.start)) / chosen.width}%`;
      box.element.style.width = above ? "100%" : `${(100 * box.width) / chosen.width}%`;
    }
  };

  // A match inside another match is counted once.
  const mark = () => {
    const wanted = search.value.trim().toLowerCase();
    const outermost = [];
    for (const box of boxes) {
      const found = wanted !== "" && box.place.includes(wanted);
      box.element.classList.toggle("found", found);
      if (found && !(outermost.length && holds(outermost.at(-1), box))) outermost.push(box);
    }
    const share = (side) => `${((100 * outermost.reduce((sum, box) => sum + box[side], 0)) / (boxes[0][side] || 1)).toFixed(1)}%`;
    const summary = outermost.length ? `${share("base")} of the base, ${share("head")} of the head` : "No function matches";
    section.classList.toggle("searching", wanted !== "");
    document.getElementById("flame-found").textContent = wanted && summary;
  };

  const describe = (box) => box && (document.getElementById("flame-detail").textContent = box.element.title);

  section.addEventListener("click", (event) => boxOf(event) && zoom(boxOf(event)));
  section.addEventListener("keydown", (event) => event.key === "Escape" && zoom(boxes[0]));
  for (const name of ["pointerover", "focusin"]) section.addEventListener(name, (event) => describe(boxOf(event)));
  search.addEventListener("input", mark);
  describe(boxes[0]);
  mark();
}
