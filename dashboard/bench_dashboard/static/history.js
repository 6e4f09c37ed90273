// The history chart's zoom, axes, legend and marks. charts.js calls this each time that it draws one.
// The zoom is the first and last commit in view, and is kept in the address as `#from=COMMIT&to=COMMIT`.
"use strict";

const LOG_RATIO = 12;
const MARK_ROW = 18;
const LABELLED_ROWS = 4;
const hiddenGroups = new Set();

function zoomOf(commits) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [first, last] = [commits.indexOf(asked.get("from")), commits.lastIndexOf(asked.get("to"))];
  return first >= 0 && last >= first ? [first, last] : [0, commits.length - 1];
}

function zoomTo(chart, first, last) {
  const { commits } = chart.layout.meta;
  const span = Math.min(Math.max(Math.round(last - first), 1), commits.length - 1);
  const start = Math.max(Math.min(Math.round(first), commits.length - 1 - span), 0);
  const zoom = new URLSearchParams({ from: commits[start], to: commits[start + span] });
  history.replaceState(null, "", Object.assign(new URL(location), { hash: span < commits.length - 1 ? zoom : "" }));
  draw(chart);
}

// A trace belongs to its entry in the legend, and a mark also to its line.
function hideUnwanted(data) {
  for (const trace of data) {
    const { line, lines } = trace.meta ?? {};
    if (hiddenGroups.has(trace.legendgroup) || hiddenGroups.has(line)) trace.visible = "legendonly";
    if (lines) trace.x = trace.x.map((x, at) => (hiddenGroups.has(lines[at]) ? null : x));
  }
  for (const item of document.querySelectorAll("[data-line]")) item.hidden = hiddenGroups.has(item.dataset.line);
}

function arrangeCommits(xaxis, { commits, dates, visitor }, [first, last], width) {
  const end = last === commits.length - 1 && visitor ? last + Math.max(1, 0.07 * (last - first)) : last;
  const pad = Math.max(0.5, 0.02 * (end - first));
  const every = Math.ceil((end - first + 1) / Math.max(Math.floor(width / 130), 2));
  const room = end > last ? (70 * (end - first + 2 * pad)) / width : 0;
  xaxis.range = [first - pad, end + pad];
  xaxis.tickvals = [];
  for (let at = first + Math.floor(every / 3); at <= Math.min(last, end - room); at += every) xaxis.tickvals.push(at);
  xaxis.ticktext = xaxis.tickvals.map((at) => `${dates[at]}<br>${commits[at]}`);
  if (end > last) {
    xaxis.tickvals.push(end);
    xaxis.ticktext.push(`<b>${visitor}</b>`);
  }
  return end;
}

// Each shift's mark goes into the highest row with room for it and its label. Gives the number of rows.
function stackMarks(traces, [left, right], width, height) {
  const rows = [];
  const rowFor = (low, high) => [...rows, []].findIndex((row) => row.every(([a, b]) => high < a || b < low));
  for (const trace of traces) {
    trace.textposition = trace.x.map(() => "middle right");
    trace.x.forEach((x, at) => {
      if (x === null || x < left || x > right) return (trace.x[at] = null);
      const place = (width * (x - left)) / (right - left);
      const length = 10 + 7 * trace.text[at].length;
      let extent = [place - 8, place + length];
      if (extent[1] > width) [extent, trace.textposition[at]] = [[place - length, place + 8], "middle left"];
      if (rowFor(...extent) >= LABELLED_ROWS) [extent, trace.text[at]] = [[place - 6, place + 6], ""];
      const row = rowFor(...extent);
      (rows[row] ??= []).push(extent);
      trace.y[at] = 1 - ((row + 0.5) * MARK_ROW) / height;
    });
  }
  return rows.length;
}

// The axis fits what is in view, below the share of the height that the marks take.
function arrangeValues(yaxis, traces, [left, right], taken) {
  const values = traces.flatMap(({ x, y }) => y.filter((value, at) => value !== null && left <= x[at] && x[at] <= right));
  if (!values.length) return;
  let [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  if (low > 0 && high > LOG_RATIO * low) {
    Object.assign(yaxis, { type: "log" }, high < 1e3 * low && { dtick: "D2" });
    yaxis.title.text += ", log scale";
    [low, high] = [Math.log10(low), Math.log10(high)];
  }
  const pad = 0.07 * (high - low) || 0.05 * Math.abs(high) || 1;
  yaxis.range = [low - pad, low - pad + (high - low + 2 * pad) / (1 - Math.min(taken, 0.6))];
}

function arrangeHistory(chart, data, layout) {
  const [width, height] = [chart.clientWidth - 80, layout.height - 90];
  // A legend that wraps takes its room from the plot.
  const entries = data.filter(({ name }) => name).map(({ name }) => 50 + 7 * name.length);
  layout.height += 26 * Math.min(Math.floor(entries.reduce((a, b) => a + b, 0) / (0.8 * width)), entries.length - 1);
  const zoom = zoomOf(layout.meta.commits);
  hideUnwanted(data);
  const end = arrangeCommits(layout.xaxis, layout.meta, zoom, width);
  for (const trace of data) if (trace.meta?.visitor) trace.x = [end > zoom[1] ? end : null];
  const shown = data.filter(({ visible }) => !visible);
  const rows = stackMarks(shown.filter(({ text }) => text), layout.xaxis.range, width, height);
  const series = shown.filter(({ yaxis, x }) => !yaxis && x[0] !== null);
  arrangeValues(layout.yaxis, series, layout.xaxis.range, (rows * MARK_ROW) / height);
}

function steerHistory(chart) {
  chart.on("plotly_relayout", ({ "xaxis.range[0]": left, "xaxis.range[1]": right }) => {
    if (left !== undefined && right !== undefined) zoomTo(chart, Math.ceil(left), Math.floor(right));
  });
  chart.on("plotly_doubleclick", () => zoomTo(chart, 0, Infinity));
  chart.on("plotly_legenddoubleclick", () => false);
  chart.on("plotly_legendclick", ({ data, curveNumber }) => {
    const group = data[curveNumber].legendgroup;
    if (!hiddenGroups.delete(group)) hiddenGroups.add(group);
    draw(chart);
    return false;
  });
}

document.addEventListener("click", ({ target }) => {
  const [move, chart] = [target.closest("[data-zoom]")?.dataset.zoom, document.querySelector(".chart")];
  if (!move || !chart?.layout) return;
  if (move === "save") return Plotly.downloadImage(chart, { filename: document.querySelector("h1").textContent });
  const [first, last] = zoomOf(chart.layout.meta.commits);
  const half = Math.ceil((last - first) / 2);
  const moves = {
    // From the newest end, where the reader usually looks.
    in: last === chart.layout.meta.commits.length - 1 ? [last - half, last] : [first + half / 2, first + 1.5 * half],
    out: [first - half, last + half],
    earlier: [first - half, last - half],
    later: [first + half, last + half],
    all: [0, Infinity],
  };
  zoomTo(chart, ...moves[move]);
});

addEventListener("hashchange", () => charts().forEach(draw));
