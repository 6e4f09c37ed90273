// Draws the figures that a page holds as JSON, in the colours of its theme. Plotly loads only where needed.
"use strict";

const plotlyUrl = document.currentScript.dataset.plotly;
const figures = new WeakMap();
let library;

function plotly() {
  library ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: plotlyUrl, onload: resolve, onerror: reject });
    document.head.append(script);
  });
  return library;
}

// The browser resolves `light-dark()` only on an element, not in a custom property's text.
function themed(json) {
  const probe = document.body.appendChild(document.createElement("span"));
  const figure = JSON.parse(json, (key, value) => {
    if (!key.endsWith("color") || !String(value).startsWith("--")) return value;
    probe.style.color = `var(${value})`;
    return getComputedStyle(probe).color;
  });
  probe.remove();
  return figure;
}

// A long label is wrapped, never shortened: names often differ in just one place.
function wrap(label, most) {
  const letters = label.match(/&\w+;|./gsu) ?? [];
  const lines = [];
  while (letters.length > most) {
    const isJoint = (letter, at) => "[(".includes(letter) || "_-,/ .".includes(letters[at - 1]);
    const joint = letters.slice(0, most + 1).findLastIndex(isJoint);
    lines.push(letters.splice(0, joint > most / 3 ? joint : most).join(""));
  }
  return [...lines, letters.join("")];
}

function fitLabels(layout, width) {
  const { xaxis, yaxis } = layout;
  if (yaxis.ticktext) {
    const labels = yaxis.ticktext.map((label) => wrap(label, Math.max(Math.floor(width / 16), 8)));
    yaxis.ticktext = labels.map((lines) => lines.join("<br>"));
    layout.height += 19 * labels.length * (Math.max(...labels.map((lines) => lines.length)) - 1);
  }
  if (width < 560 && xaxis.tickvals?.length > 4) {
    const keep = Math.max(xaxis.zeroline ? xaxis.tickvals.indexOf(0) : xaxis.tickvals.length - 1, 0) % 2;
    for (const key of ["tickvals", "ticktext"]) xaxis[key] = xaxis[key].filter((_, at) => at % 2 === keep);
  }
}

function showFailure(chart) {
  chart.className = "empty";
  chart.style.height = "";
  chart.textContent = "The chart could not be loaded. The table holds the same numbers.";
}

async function draw(chart) {
  if (!figures.has(chart)) figures.set(chart, chart.querySelector("script").textContent);
  try {
    await plotly();
  } catch {
    return showFailure(chart);
  }
  if (!chart.isConnected) return;
  const { data, layout } = themed(figures.get(chart));
  const narrow = chart.clientWidth < 560;
  const isHistory = Boolean(layout.meta);
  layout.font.family = layout.hoverlabel.font.family = getComputedStyle(chart).fontFamily;
  if (isHistory) arrangeHistory(chart, data, layout);
  else fitLabels(layout, chart.clientWidth);
  if (narrow) for (const { marker, x } of data) if (marker && x.length > 40) marker.size = Math.min(marker.size, 3.5);
  // On a touch screen, a drag has to scroll the page.
  const touch = matchMedia("(pointer: coarse)").matches;
  if (touch) layout.dragmode = false;
  chart.style.height = `${layout.height}px`;
  const first = !chart.data;
  await Plotly.react(chart, data, layout, {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    displayModeBar: narrow || isHistory ? false : "hover",
    modeBarButtons: [["toImage"]],
    doubleClick: false,
    showTips: false,
  });
  if (!first) return;
  if (isHistory) steerHistory(chart);
  chart.on("plotly_click", ({ points: [point], event }) => {
    // A tap on a point shows its numbers. A shift's mark is large enough to be meant.
    if (point.customdata && (!touch || point.data.text) && !event.button) location.assign(point.customdata);
  });
  chart.on("plotly_hover", ({ points }) => chart.classList.toggle("linked", Boolean(points[0].customdata)));
  chart.on("plotly_unhover", () => chart.classList.remove("linked"));
}

const charts = () => [...document.querySelectorAll(".chart")];
document.addEventListener("bench:theme", () => charts().forEach(draw));
document.addEventListener("bench:content", () => charts().filter((chart) => !figures.has(chart)).forEach(draw));
charts().forEach(draw);
