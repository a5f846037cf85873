// The map: its colours, its legend, and what hovering or the keyboard shows.
const map = $(".world");
const shapes = [...map.querySelectorAll("[data-code]")];
const rowOf = (code) => chosenLayer().series.get(code)?.find((row) => rows.year[row] === +choice.year.value);

// A tile is 4 points wide, as on the printed maps.
const texture = (id, scale, level, kind) => {
  const ink = scale.inks[level];
  const veil = { d: "M-1 -1l6 6M5 -1l-6 6", stroke: "#fff", "stroke-width": 1.2 };
  const marks = {
    [LINES]: [svg("path", { d: "M-1 1l2-2M0 4l4-4M3 5l2-2", stroke: ink, "stroke-width": look.hatch })],
    [DOTS]: [[1, 1], [3, 3]].map(([cx, cy]) => svg("circle", { cx, cy, r: 0.46, fill: ink })),
  }[look.hatches[kind]] ?? [svg("path", veil)];
  const ground = svg("rect", { x: -1, y: -1, width: 6, height: 6, fill: scale.colours[level] });
  return svg("pattern", { id, width: 4, height: 4, patternUnits: "userSpaceOnUse" }, ground, ...marks);
};
const paintOf = (id, scale, level, kind) => {
  if (level < 0) return "var(--no-data)";
  return kind in look.hatches ? `url(#${id})` : scale.colours[level];
};
for (const [name, scale] of Object.entries(data.scales)) {
  for (const kind of Object.keys(look.hatches)) {
    $("defs").append(...scale.colours.map((_, level) => texture(`fill_${name}_${level}_${kind}`, scale, level, kind)));
  }
}

// Borders, textures and markers keep their size on the page, whatever the view.
const resize = () => {
  const unit = Math.max(map.clientWidth / look.points, 1.25) / map.getScreenCTM().a;
  if (!(unit > 0 && unit < Infinity)) return;
  map.style.setProperty("--point", unit);
  for (const pattern of $("defs").children) pattern.setAttribute("patternTransform", `scale(${unit})`);
  const world = choice.view.selectedIndex === 0 ? map.viewBox.baseVal.width / look.points : unit * 1.5;
  for (const marker of map.querySelectorAll("circle[data-code]")) marker.setAttribute("r", look.marker * world);
};

const drawLegend = (scale, kinds) => {
  $(".ramp").replaceChildren(
    html("span", {}, scale.title),
    html("div", { class: "steps" }, ...scale.colours.map((colour) => html("i", { style: `background:${colour}` }))),
    html("div", { class: "breaks" }, ...scale.labels.map((label) => html("span", {}, label))),
  );
  const entry = (label, level, kind) => html("li", {},
    svg("svg", { viewBox: "0 0 12 9", "aria-hidden": true },
      texture(`key_${kind}`, scale, look.keyFill, kind),
      svg("rect", {
        x: 0.5, y: 0.5, width: 11, height: 8, class: kind === MEASURED ? "measured" : "",
        style: `fill:${paintOf(`key_${kind}`, scale, level, kind)}`,
      })),
    label);
  $(".key").replaceChildren(...kinds.map((kind) => entry(look.kinds[kind], look.keyFill, kind)), entry("No data", -1, 0));
};

let drawn;
const drawMap = () => {
  drawn = { layer: choice.layer.selectedIndex, year: +choice.year.value };
  const name = choice.scale.value;
  const scale = data.scales[name];
  for (const shape of shapes) {
    const row = rowOf(shape.dataset.code);
    const [level, kind] = row === undefined ? [-1, 0] : [rows[name][row], rows.kind[row]];
    shape.style.fill = paintOf(`fill_${name}_${level}_${kind}`, scale, level, kind);
    // On land, a border takes its texture's ink: a dark one is lost between dark fills.
    const textured = shape.tagName !== "circle" && kind in look.hatches && kind !== UNUSABLE;
    shape.style.stroke = textured ? scale.inks[level] ?? "" : "";
    shape.classList.toggle("measured", kind === MEASURED);
    if (kind === MEASURED) shape.parentNode.append(shape); // its border goes over its neighbours'
  }
  const found = data.places.map(rowOf).filter((row) => row !== undefined);
  const count = (kind) => found.filter((row) => rows.kind[row] === kind).length;
  const kinds = Object.keys(look.kinds).map(Number).filter(count);
  $(".atlas h3").textContent = `${chosenLayer().title}, ${choice.year.value}`;
  const tally = kinds.map((kind) => `${count(kind)} ${look.kinds[kind].toLowerCase()}`);
  $(".tally").textContent = kinds.length ? `Countries and areas: ${tally.join(", ")}.` : "";
  $(".atlas .caution").textContent = chosenLayer().caution;
  drawLegend(scale, kinds);
  point();
};

// Outline a country and show its figures beside the pointer, or else beside the country.
const point = (code, event) => {
  const tip = $(".tip");
  const own = code ? shapes.filter((shape) => shape.dataset.code === code) : [];
  const outline = own.find((shape) => shape.tagName === "circle") ?? own[0];
  $(".pointed").replaceChildren(...(outline ? [outline.cloneNode()] : []));
  if (!outline) return tip.replaceChildren();
  const row = rowOf(code);
  const lines = row === undefined ? ["No data"] : [summary(row), evidence(row)];
  tip.replaceChildren(html("strong", {}, data.names[code]), ...lines.map((line) => html("span", {}, line)));
  const [frame, box] = [map, outline].map((node) => node.getBoundingClientRect());
  const x = (event?.clientX ?? box.left + box.width / 2) - frame.left;
  const y = (event?.clientY ?? box.bottom) - frame.top;
  tip.style.left = `${Math.max(0, Math.min(x - tip.offsetWidth / 2, frame.width - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, Math.min(y + 18, frame.height))}px`;
};

// Until the reader picks a year, each layer opens at its own, or its last measured one.
let pickedYear;
const yearOf = ({ years, opening, measured }) => [pickedYear, opening, measured, Math.max(...years)].find((year) => years.has(year));
const listYears = () => {
  choice.year.replaceChildren(...[...chosenLayer().years].sort((a, b) => b - a).map((year) => new Option(year)));
  choice.year.value = yearOf(chosenLayer());
};

// As in a list: letters typed quickly spell a name, and one letter again goes on to the next.
let [focused, typed, typedAt] = [0, "", 0];
const bare = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const spelt = (letter) => {
  typed = (performance.now() - typedAt < 1000 ? typed : "") + bare(letter);
  typedAt = performance.now();
  const again = [...typed].every((each) => each === typed[0]);
  const onward = data.places.map((_, i) => (focused + again + i) % data.places.length);
  const starting = (text) => onward.find((i) => bare(data.names[data.places[i]]).startsWith(text));
  return starting(again ? typed[0] : typed) ?? starting((typed = bare(letter)));
};
map.addEventListener("pointermove", (event) => point(event.target.dataset.code, event));
map.addEventListener("pointerleave", () => point());
map.addEventListener("click", (event) => openCountry(event.target.dataset.code));
map.addEventListener("focus", () => map.matches(":focus-visible") && point(data.places[focused]));
map.addEventListener("blur", () => point());
map.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return point();
  if (event.key === "Enter") return openCountry(data.places[focused]);
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  const lettered = event.key.length === 1 ? spelt(event.key) : undefined;
  if (!step && lettered === undefined) return;
  event.preventDefault();
  focused = step ? (focused + step + data.places.length) % data.places.length : lettered;
  point(data.places[focused]);
});
const showView = () => {
  map.setAttribute("viewBox", choice.view.value);
  map.classList.toggle("zoomed", choice.view.selectedIndex > 0);
  resize();
};
new ResizeObserver(resize).observe($(".frame"));
