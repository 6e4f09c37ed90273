// What the server does for a page, done in the browser: search, filter, sort, pages and CSV.
// The rows, their order and their lines of CSV were all worked out when the site was written. See packing.py.
// It runs after page.js, whose `showAddress` it uses.
"use strict";

{
  const find = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const asked = (name) => new URLSearchParams(location.search).get(name) ?? "";
  const counted = (number) => number.toLocaleString("en-US");
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  // This page's address with some parameters changed, and from the first page of its table.
  function here(changes) {
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries({ page: "", ...changes })) value ? query.set(name, value) : query.delete(name);
    return location.pathname + (String(query) ? `?${query}` : "");
  }

  async function unpack() {
    if (!find("#packed")) return { charts: [], tables: {} };
    const bytes = Uint8Array.from(atob(find("#packed").textContent), (letter) => letter.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  const fold = (text) => text.toUpperCase().toLowerCase().replaceAll("ς", "σ");
  const matches = (text) => fold(asked("q")).split(/\s+/).every((word) => fold(text).includes(word));

  // Empty cells come last either way.
  function chosen({ items, places }) {
    const [verdict, sort] = [asked("verdict"), asked("sort")];
    const column = sort.replace(/^-/, "");
    const order = items.map((_, at) => at);
    if (places && Object.hasOwn(places, column)) {
      const [place, sign] = [places[column], sort === column ? 1 : -1];
      order.sort((a, b) => (place[a] === null) - (place[b] === null) || sign * (place[a] - place[b]));
    }
    return order
      .map((at) => items[at])
      .filter(({ text }) => text === undefined || matches(text))
      .filter(({ labels }) => !labels || ["", "all", ...labels].includes(verdict));
  }

  function download(table) {
    const content = ["\ufeff", table.header, ...chosen(table).map(({ line }) => line)];
    const href = URL.createObjectURL(new Blob(content, { type: "text/csv" }));
    make("a", { href, download: table.file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function swapLink(properties, changes, text) {
    const link = make("a", { ...properties, href: here(changes) }, text);
    link.dataset.swap = "";
    return link;
  }

  function showRows(table) {
    const found = chosen(table);
    const items = asked("q") || asked("verdict") ? found : found.filter(({ folded }) => !folded);
    const pages = Math.ceil(items.length / table.size);
    const page = Math.max(1, Math.min(parseInt(asked("page")) || 1, pages));
    const start = (page - 1) * table.size;
    const shown = items.slice(start, start + table.size);
    const together = ["", "name", "-name"].includes(asked("sort"));
    const heading = (item, at) => (together && item.family !== shown[at - 1]?.family ? item.family : "");
    const element = find("#table table");
    element.tBodies[0].innerHTML = shown.map((item, at) => (heading(item, at) ?? "") + item.row).join("");
    element.hidden = !items.length;
    if (!found.length) element.after(make("p", { className: "empty drawn" }, "No benchmark matches. ", swapLink({}, { q: "", verdict: "" }, "Show all")));
    if (pages > 1) {
      const range = `${counted(start + 1)} to ${counted(start + shown.length)} of ${counted(items.length)}`;
      const pager = make("nav", { className: "pager drawn", ariaLabel: "Pages" }, make("span", { className: "muted" }, range));
      if (page > 1) pager.append(swapLink({ className: "button", rel: "prev" }, { page: page - 1 }, "Previous"));
      if (page < pages) pager.append(swapLink({ className: "button", rel: "next" }, { page: page + 1 }, "Next"));
      element.after(pager);
    }
    const folded = found.length - items.length;
    if (folded) {
      const text = `Show ${counted(folded)} untouched benchmark${folded > 1 ? "s" : ""}`;
      find("#table .folded").prepend(make("span", { className: "drawn" }, swapLink({ id: "unfold" }, { verdict: "all" }, text), ". "));
    }
    showControls(table, folded);
    for (const count of all("#count")) count.style.visibility = asked("q") ? "hidden" : "";
  }

  function showControls(table, folded) {
    for (const link of all("a[id^=sort-]")) {
      const column = link.id.slice("sort-".length);
      // The link was written for the order that a first click gives. The next reverses it, and the third ends it.
      const first = (link.dataset.first ??= new URLSearchParams(link.search).get("sort"));
      const second = first === column ? `-${column}` : column;
      link.closest("th").ariaSort = { [column]: "ascending", [`-${column}`]: "descending" }[asked("sort")] ?? null;
      link.href = here({ sort: { [first]: second, [second]: "" }[asked("sort")] ?? first });
    }
    for (const link of all("a[id^=filter-]")) {
      const word = link.id.slice("filter-".length);
      const found = table.items.filter(({ text, labels }) => matches(text) && ["all", ...labels].includes(word));
      link.querySelector("b").textContent = counted(found.length);
      link.ariaCurrent = word === (asked("verdict") || (folded ? "" : "all")) ? "true" : null;
      link.href = here({ verdict: word === "all" && !table.items.some((item) => item.folded) ? "" : word });
    }
  }

  // The list of shifts is not a table, and each of its filters is a page of its own.
  function showList() {
    const groups = all("#table .group");
    for (const line of all("#table [data-text]")) line.hidden = !matches(line.dataset.text);
    for (const group of groups) group.hidden = !group.querySelector("[data-text]:not([hidden])");
    for (const more of all("#table .group details")) more.open = more.querySelector("summary").hidden = asked("q") !== "";
    if (groups.length && groups.every((group) => group.hidden)) find("#table").append(make("p", { className: "empty drawn" }, "No shift matches."));
    for (const link of all("a[id^=filter-]")) link.search = asked("q") && new URLSearchParams({ q: asked("q") });
  }

  async function show() {
    const table = Object.values((await content).tables).find(({ places }) => places);
    for (const element of all(".drawn")) element.remove();
    table ? showRows(table) : showList();
  }

  function fillSearch() {
    for (const input of all("form[data-swap] input[type=search]")) input.value = asked("q");
  }

  // These listeners come first, and keep each event from page.js, which would ask a server.
  function take(name, selector, act) {
    const listener = (event) => {
      const element = event.target.closest?.(selector);
      if (!element) return;
      event.stopPropagation();
      act(element, event);
    };
    addEventListener(name, listener, { capture: true });
  }

  take("click", "a[data-swap]", async (link, event) => {
    if (link.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    showAddress(link.href);
    fillSearch();
    await show();
    if (link.rel) find("#table").scrollIntoView();
  });
  take("click", "a[href*='csv=']", async (link, event) => {
    event.preventDefault();
    download((await content).tables[new URLSearchParams(link.search).get("csv")]);
  });
  take("input", "form[data-swap] input[type=search]", (input) => {
    showAddress(here({ q: input.value }));
    show();
  });
  take("submit", "form[data-swap]", (_, event) => event.preventDefault());

  // A comment on a pull request links to one testbed's tab.
  const tab = all("#tabs a[href]:not([aria-current])").find((link) => link.querySelector("b").textContent === asked("testbed"));
  if (tab) location.replace(tab.href);

  const content = unpack();
  fillSearch();
  show().then(async () => {
    const { charts } = await content;
    all(".packed-chart").forEach((chart, at) => {
      chart.querySelector("script").textContent = charts[at];
      chart.classList.replace("packed-chart", "chart");
    });
    document.dispatchEvent(new Event("bench:content"));
    // The rows have moved what lies below them.
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
  });
}
