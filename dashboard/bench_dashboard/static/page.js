// The theme, and updating a page in place. The server does all searching and sorting: each state is a URL,
// and its parts marked `data-live` replace those on screen. Without this script every control still works.
"use strict";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const announce = (name) => document.dispatchEvent(new Event(name));

function rememberedTheme(theme) {
  try {
    if (theme === null) localStorage.removeItem("bench-theme");
    else if (theme) localStorage.setItem("bench-theme", theme);
    return localStorage.getItem("bench-theme");
  } catch {
    return theme; // Storage is switched off in this browser.
  }
}

function showTheme(theme) {
  root.dataset.theme = theme ?? (prefersDark.matches ? "dark" : "light");
  announce("bench:theme");
}

function switchTheme() {
  const wanted = root.dataset.theme === "dark" ? "light" : "dark";
  showTheme(rememberedTheme((wanted === "dark") === prefersDark.matches ? null : wanted));
}

let request;
let timer;
let polls = 0;
let shownQuery = location.search;

// The fragment stays, since it holds a chart's zoom.
function showAddress(url) {
  history.replaceState(null, "", Object.assign(new URL(url, location), { hash: location.hash }));
  shownQuery = location.search;
}

// `remember` shows the URL in the address bar. Without it, this fills in what the server was still working on.
async function load(url, remember) {
  request?.abort();
  clearTimeout(timer);
  const { signal } = (request = new AbortController());
  let page;
  try {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(response.statusText);
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    if (remember && !signal.aborted) location.assign(url);
    return;
  }
  if (remember) showAddress(url);
  const focused = document.activeElement?.id;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (old && sources.get(fresh.id) !== fresh.outerHTML) {
      sources.set(fresh.id, fresh.outerHTML);
      old.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
      old.replaceWith(fresh);
    }
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  announce("bench:content");
  watch(page);
}

// Each live part as the server sent it, so that one that has not changed keeps its zoom and its open rows.
const sources = new Map();

function watch(page) {
  const pending = page.querySelector("main[data-pending]") !== null;
  document.querySelector("main").toggleAttribute("data-pending", pending);
  if (pending && polls < 60) timer = setTimeout(() => load(location.href, false), 300 + 200 * polls++);
}

function submit(form) {
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  load(`${form.getAttribute("action")}?${new URLSearchParams(given)}`, true);
}

// A link was written before the last keys were typed into the search box.
function withSearch(address) {
  const url = new URL(address);
  const search = document.querySelector("form[data-swap] [name=q]");
  if (search?.value) url.searchParams.set("q", search.value);
  else if (search) url.searchParams.delete("q");
  return url;
}

// The picked runs go into the address, and into each link to another part of the same list.
function carryPicks(form) {
  const picked = (address) => {
    const url = new URL(address);
    for (const { name, value } of form.querySelectorAll(":checked")) url.searchParams.set(name, value);
    return url;
  };
  for (const link of document.querySelectorAll("main nav a")) link.href = picked(link.href);
  showAddress(picked(location.href));
}

showTheme(rememberedTheme());
prefersDark.addEventListener("change", () => showTheme(rememberedTheme()));

document.addEventListener("readystatechange", () => {
  if (document.readyState !== "interactive") return;
  for (const part of document.querySelectorAll("[data-live]")) sources.set(part.id, part.outerHTML);
  watch(document);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    load(withSearch(link.href), true);
  }
  if (event.target.closest("#theme")) switchTheme();
  if (!event.target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
});

// Back from a link within the page keeps the document, which may have been filtered since.
addEventListener("popstate", () => location.search === shownQuery || location.reload());

document.addEventListener("input", (event) => {
  if (event.target.form?.matches("[data-picks]")) carryPicks(event.target.form);
  const form = event.target.closest("form[data-swap]");
  if (!form) return;
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(() => submit(form), event.target.type === "search" ? 180 : 0);
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-swap]")) return;
  event.preventDefault();
  submit(event.target);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
