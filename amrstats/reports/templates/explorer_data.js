// The rows, unpacked into one array for each column, and what the map and the pages share.
const rows = await (async () => {
  const packed = Uint8Array.from(atob(data.packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const n = planes.length / 4;
  const cells = new Int32Array(n);
  for (let i = 0, value = 0; i < n; i++) {
    const step = planes[i] | (planes[n + i] << 8) | (planes[2 * n + i] << 16) | (planes[3 * n + i] << 24);
    cells[i] = value += (step >>> 1) ^ -(step & 1);
  }
  const length = n / data.columns.length;
  return Object.fromEntries(data.columns.map((name, c) => [name, cells.subarray(c * length, (c + 1) * length)]));
})();

// For each layer: its years, its last measured year, and each country's rows in order of year.
const layers = data.layers.map((layer) => ({ ...layer, series: new Map(), years: new Set(), measured: -Infinity }));
rows.layer.forEach((index, row) => {
  const layer = layers[index];
  const code = data.places[rows.place[row]];
  if (!layer.series.has(code)) layer.series.set(code, []);
  layer.series.get(code).push(row);
  layer.years.add(rows.year[row]);
  if (rows.kind[row] === MEASURED) layer.measured = Math.max(layer.measured, rows.year[row]);
});

const $ = (selector) => root.querySelector(selector);
const choice = Object.fromEntries([...root.querySelectorAll("select")].map((select) => [select.name, select]));
const chosenLayer = () => layers[choice.layer.selectedIndex];

// Children that are strings become text, never markup.
const fill = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
};
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS($(".world").namespaceURI, tag), attributes, children);

// Shares are held in hundredths of a percent.
const percent = (share) => (share < 10 ? "<0.1" : (Math.round(share / 10) / 10).toFixed(1));
const hasInterval = (row) => rows.lower[row] >= 0 && rows.upper[row] >= 0;
const interval = (row) => (hasInterval(row) ? `(${percent(rows.lower[row])}–${percent(rows.upper[row])})` : "");
const summary = (row) => `${percent(rows.estimate[row])}% ${interval(row)}`;
const source = (row) => look.kinds[rows.kind[row]] ?? "";
const hasCounts = (row) => rows.tested[row] > 0 && rows.resistant[row] >= 0;
const isolates = (row) => `${rows.resistant[row].toLocaleString("en")} of ${rows.tested[row].toLocaleString("en")}`;
const evidence = (row) => [source(row) || (hasCounts(row) ? "Measured" : ""), grounds(row)].filter(Boolean).join(": ");
const reason = (row) => data.cautions[rows.caution[row]] ?? "";
const grounds = (row) => [hasCounts(row) ? `${isolates(row)} isolates` : "", reason(row)].filter(Boolean).join("; ");
const figures = (row) => [html("strong", {}, `${percent(rows.estimate[row])}%`), " ", html("small", {}, interval(row))];
const badge = (row) => html("span", { class: "grade", "data-grade": source(row).toLowerCase() }, source(row));
const verdict = (row) => [badge(row), " ", html("small", {}, grounds(row))];
