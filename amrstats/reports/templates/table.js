// Each column holds its distinct `texts` in order, and each row's `ranks` among them (-1: missing).
// It may have `aliases`, the other names of each text, and `show`, which gives a row's cell.
// The `leading` rows come first, and are those printed where the rows found are too many.
function showTable(box, columns, { size = box.querySelector("tbody").rows.length, leading = () => false } = {}) {
  const LONGEST_PRINTED = 500;
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  const search = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".pager button");
  const order = Array.from(columns[0].ranks, (_, row) => row).sort((a, b) => leading(b) - leading(a));
  const words = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+([.,]\d+)*/gu) ?? [];
  const plain = (text) => words(text).join(" ");
  let found = order;
  let start = 0;

  const draw = (among = found, first = start, count = size) => {
    const rows = among.slice(first, first + count);
    body.replaceChildren();
    for (const row of rows) {
      const line = body.insertRow();
      for (const column of columns) {
        const cell = line.insertCell();
        cell.append(...(column.show?.(row) ?? [column.texts[column.ranks[row]] ?? "–"]));
        if (column.number) cell.className = "number";
      }
    }
    if (!search) return;
    const [from, to, all] = [first + 1, first + rows.length, among.length].map((n) => n.toLocaleString("en"));
    box.querySelector(".count").textContent = rows.length ? `Rows ${from}–${to} of ${all}` : "No row matches";
    // A disabled button would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", first === 0);
    next.setAttribute("aria-disabled", first + count >= among.length);
  };

  // A whole name or code means just that: NGA is not Hungary, nor Niger Nigeria. Any other word
  // may begin a word or, failing that, lie within one.
  const nextTerm = (asked) => {
    const some = (hits) => hits.some((texts) => texts.includes(true)) && hits;
    for (let length = asked.length; length > 0; length--) {
      const phrase = asked.slice(0, length).join(" ");
      const hits = some(columns.map((column) => column.names.map((names) => names.includes(phrase))));
      if (hits) return [hits, length];
    }
    const holding = (part) => columns.map((column) => column.plain.map((text) => text.includes(part)));
    return [some(holding(` ${asked[0]}`)) || holding(asked[0]), 1];
  };

  const filter = () => {
    for (const column of columns) {
      column.plain ??= column.texts.map((text) => ` ${plain(text)}`);
      column.names ??= (column.aliases ?? []).map((names) => names.map(plain));
    }
    found = order;
    for (const asked = words(search?.value ?? ""); asked.length; ) {
      const [hits, length] = nextTerm(asked);
      found = found.filter((row) => columns.some((column, i) => hits[i][column.ranks[row]]));
      asked.splice(0, length);
    }
    start = 0;
    draw();
  };

  headings.forEach((heading, i) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const ranks = columns[i].ranks;
    order.sort((a, b) => (ranks[a] < 0) - (ranks[b] < 0) || sign * (ranks[a] - ranks[b]));
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    filter();
  }));

  if (!search) return;
  search.addEventListener("input", filter);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-disabled") === "true") return;
      start += size * button.dataset.step;
      draw();
    });
  }
  const forPaper = () => draw(found.length > LONGEST_PRINTED && found.some(leading) ? found.filter(leading) : found, 0, LONGEST_PRINTED);
  addEventListener("beforeprint", forPaper);
  addEventListener("afterprint", () => draw());
  matchMedia("print").addEventListener("change", (event) => (event.matches ? forPaper() : draw()));
  draw();
}

for (const data of document.querySelectorAll(".table > script.columns")) {
  showTable(data.parentElement, JSON.parse(data.textContent));
}
