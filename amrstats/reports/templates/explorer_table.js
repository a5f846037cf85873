// Every row of the map, in the report's table if it has one.
if (document.readyState === "loading") await new Promise((done) => addEventListener("DOMContentLoaded", done));
const tableBox = document.querySelector(".table.every-year");
if (tableBox) {
  const years = [...new Set(rows.year)].sort();
  const onMap = (row) => rows.layer[row] === drawn.layer && rows.year[row] === drawn.year;
  showTable(tableBox, [
    { ranks: rows.place, texts: data.places.map((code) => data.names[code]), aliases: data.aliases },
    { ranks: rows.layer, texts: layers.map((layer) => layer.title), aliases: layers.map((layer) => layer.aliases) },
    { ranks: rows.year.map((year) => years.indexOf(year)), texts: years.map(String), number: true },
    { ranks: rows.estimate, texts: [], show: figures, number: true },
    { ranks: rows.kind, texts: Array.from({ ...look.kinds, length: UNUSABLE + 1 }, (kind) => kind ?? ""), show: verdict },
  ], { size: 20, leading: onMap });
}
