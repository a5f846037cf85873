// Each column holds its distinct texts in order, and each row's rank among them (-1: missing).
for (const data of document.querySelectorAll(".table > script.columns")) {
  const LONGEST_PRINTED = 500;
  const box = data.parentElement;
  const columns = JSON.parse(data.textContent);
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  const search = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".pager button");
  const size = body.rows.length;
  const order = columns[0].ranks.map((_, row) => row);
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  let found = order;
  let start = 0;

  const draw = (first = start, count = size) => {
    const rows = found.slice(first, first + count);
    body.replaceChildren();
    for (const row of rows) {
      const line = body.insertRow();
      for (const column of columns) {
        const cell = line.insertCell();
        cell.textContent = column.texts[column.ranks[row]] ?? "–";
        if (column.number) cell.className = "number";
      }
    }
    if (!search) return;
    const [from, to, all] = [first + 1, first + rows.length, found.length].map((n) => n.toLocaleString("en"));
    box.querySelector(".count").textContent = rows.length ? `Rows ${from}–${to} of ${all}` : "No row matches";
    // A disabled button would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", first === 0);
    next.setAttribute("aria-disabled", first + count >= found.length);
  };

  const filter = () => {
    found = order;
    for (const word of plain(search?.value ?? "").split(/\s+/).filter(Boolean)) {
      const hits = columns.map((c) => (c.plain ??= c.texts.map(plain)).map((text) => text.includes(word)));
      found = found.filter((row) => columns.some((column, i) => hits[i][column.ranks[row]]));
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

  if (!search) continue;
  search.addEventListener("input", filter);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-disabled") === "true") return;
      start += size * button.dataset.step;
      draw();
    });
  }
  addEventListener("beforeprint", () => found.length <= LONGEST_PRINTED && draw(0, found.length));
  addEventListener("afterprint", () => draw());
  draw();
}
