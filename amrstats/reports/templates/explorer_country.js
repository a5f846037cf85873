// A country's page, and the address that links to it: #KEN, or #KEN/layer?year=2020&view=Africa.
const drawHistory = (series) => {
  const chart = $(".history svg");
  const [left, right, top, bottom] = [46, 384, 12, 224];
  const years = [...chosenLayer().years];
  const [first, last] = [Math.min(...years), Math.max(...years)];
  const seen = series.filter(hasCounts);
  const share = (row) => (1e4 * rows.resistant[row]) / rows.tested[row];
  const highest = Math.max(1, ...series.map((row) => Math.max(rows.upper[row], rows.estimate[row])), ...seen.map(share));
  const step = [10, 20, 50, 100, 200, 500, 1000, 2000].find((size) => highest <= 5 * size);
  const ceiling = Math.ceil(highest / step) * step;
  const x = (year) => left + 10 + (right - left - 20) * (last > first ? (year - first) / (last - first) : 0.5);
  const y = (value) => bottom - ((bottom - top) * value) / ceiling;
  const at = (row, column) => `${x(rows.year[row])} ${y(rows[column][row])}`;

  chart.replaceChildren();
  for (let value = 0; value <= ceiling; value += step) {
    chart.append(
      svg("path", { class: value ? "grid" : "axis", d: `M${left} ${y(value)}H${right}` }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, `${value / 100}%`),
    );
  }
  const gap = [1, 2, 5, 10, 20].find((size) => (last - first) / size <= 6) ?? 50;
  for (let year = Math.ceil(first / gap) * gap; year <= last; year += gap) {
    chart.append(svg("text", { x: x(year), y: bottom + 18, "text-anchor": "middle" }, `${year}`));
  }
  chart.append(svg("path", { class: "now", d: `M${x(+choice.year.value)} ${top}V${bottom}` }));
  const bounded = series.filter(hasInterval);
  const edge = [...bounded.map((row) => at(row, "upper")), ...bounded.map((row) => at(row, "lower")).reverse()];
  if (edge.length) chart.append(svg("path", { class: bounded.length > 1 ? "band" : "band lone", d: `M${edge.join("L")}z` }));
  if (series.length === 1) chart.append(svg("path", { class: "line", d: `M${at(series[0], "estimate")}m-9 0h18` }));
  series.slice(1).forEach((row, i) => {
    const beyond = [series[i], row].some((end) => rows.beyond[end]);
    chart.append(svg("path", { class: beyond ? "line beyond" : "line", d: `M${at(series[i], "estimate")}L${at(row, "estimate")}` }));
  });
  for (const row of seen) {
    chart.append(svg("circle", { cx: x(rows.year[row]), cy: y(share(row)), r: 1.5 + 0.75 * Math.log10(rows.tested[row]) }));
  }
  const width = (right - left) / (last - first + 1);
  const said = series.map((row) => `${rows.year[row]}: ${summary(row)}. ${evidence(row)}`);
  series.forEach((row, i) => chart.append(
    svg("rect", { x: x(rows.year[row]) - width / 2, y: top, width, height: bottom - top }, svg("title", {}, said[i])),
  ));
  chart.setAttribute("aria-label", said.join("; "));
};

const showHistory = () => {
  const layer = chosenLayer();
  const series = layer.series.get(choice.place.value);
  $(".history .caption").textContent = layer.title;
  $(".history .caution").textContent = series ? layer.caution : "No estimate for this country. Choose from the table.";
  for (const part of [$(".history svg"), $(".history .note")]) part.style.display = series ? "" : "none";
  const row = rowOf(choice.place.value);
  $(".chosen").replaceChildren(...(row === undefined ? [] : [`${rows.year[row]}: `, ...figures(row), " ", ...verdict(row)]));
  if (series) drawHistory(series);
  for (const button of root.querySelectorAll(".latest button")) {
    button.setAttribute("aria-pressed", +button.value === choice.layer.selectedIndex);
  }
};

const intervalBar = (row) => {
  const at = (column) => `${rows[column][row] / 100}%`;
  const span = hasInterval(row) ? [svg("line", { x1: at("lower"), x2: at("upper"), y1: 7, y2: 7 })] : [];
  return svg("svg", { "aria-hidden": true }, ...span, svg("circle", { cx: at("estimate"), cy: 7, r: 3 }));
};

// The year is the one that the map shows, or would show, for this layer.
const layerRow = (layer, index) => {
  const series = layer.series.get(choice.place.value);
  if (!series) return [];
  const row = series.find((each) => rows.year[each] === yearOf(layer)) ?? series.at(-1);
  const seen = series.findLast(hasCounts);
  const last = seen === undefined ? ["Never"] : [
    `${rows.year[seen]}: ${percent((1e4 * rows.resistant[seen]) / rows.tested[seen])}%`, " ", html("small", {}, isolates(seen)),
  ];
  return html("tr", { "data-kind": rows.kind[row] },
    html("td", {}, html("button", { type: "button", value: index }, layer.title)),
    html("td", { class: "number" }, `${rows.year[row]}`),
    html("td", { class: "number" }, ...figures(row)),
    html("td", { class: "bar" }, intervalBar(row)),
    html("td", {}, badge(row), " ", html("small", {}, reason(row))),
    html("td", {}, ...last));
};

const showCountry = () => {
  const code = choice.place.value;
  $(".profile").hidden = !code;
  if (!code) return;
  focused = data.places.indexOf(code);
  $(".profile h3").textContent = data.names[code];
  // What is best known comes first.
  $(".latest tbody").replaceChildren(...layers.flatMap(layerRow).sort((a, b) => a.dataset.kind - b.dataset.kind));
  $(".latest .caption").textContent = `All estimates for ${data.names[code]} (${$(".latest tbody").rows.length})`;
  showHistory();
};

const show = () => {
  listYears();
  showView();
  drawMap();
  showCountry();
};

const firstLayer = choice.layer.selectedIndex;
const address = () => {
  const view = choice.view.selectedIndex && choice.view.selectedOptions[0].text;
  const set = Object.entries({ year: pickedYear, show: choice.scale.selectedIndex && "width", view }).filter(([, value]) => value);
  return `#${choice.place.value || "map"}/${chosenLayer().slug}${set.length ? `?${new URLSearchParams(set)}` : ""}`;
};
const remember = () => history.replaceState(null, "", address());

const followAddress = (event) => {
  if (!root.isConnected) return;
  const ours = (hash) => /^#(map\/|[A-Z]{3}(\/|$)|$)|^$/.test(hash);
  // A link to another section leaves the map as it is, and its place in the history keeps that.
  if (!ours(location.hash) && !history.state?.map) {
    if (!event) show();
    return history.replaceState({ map: address() }, "");
  }
  const [path, query] = (ours(location.hash) ? location.hash : history.state.map).slice(1).split("?");
  const [code, slug] = path.split("/");
  const asked = new URLSearchParams(query);
  const index = layers.findIndex((layer) => encodeURIComponent(layer.slug) === slug);
  choice.layer.selectedIndex = index < 0 ? firstLayer : index;
  choice.place.value = data.places.includes(code) ? code : "";
  choice.scale.selectedIndex = +(asked.get("show") === "width");
  choice.view.selectedIndex = Math.max(0, [...choice.view.options].findIndex((option) => option.text === asked.get("view")));
  pickedYear = +asked.get("year") || undefined;
  show();
  if (!choice.place.value || !ours(location.hash)) return;
  $(".profile h3").focus({ preventScroll: true });
  $(".country").scrollIntoView();
};

const openCountry = (code) => {
  if (!data.places.includes(code)) return;
  choice.place.value = code;
  history.pushState(null, "", address());
  followAddress();
};

root.addEventListener("change", (event) => {
  if (event.target === choice.year) pickedYear = +choice.year.value;
  show();
  if (event.target === choice.place) history.pushState(null, "", address());
  else remember();
});
$(".latest tbody").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  choice.layer.selectedIndex = +button.value;
  show();
  remember();
  $(".latest [aria-pressed=true]").focus({ preventScroll: true });
  $(".history").scrollIntoView({ block: "nearest" });
});
addEventListener("hashchange", followAddress);
followAddress();
