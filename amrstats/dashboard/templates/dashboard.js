// Each panel sends its controls to the server, and shows the answer to its latest request only.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const panels = Object.fromEntries(all(".panel").map((panel) => [panel.id, panel]));
const [problem, transfer] = ["problem", "transfer"].map((id) => document.getElementById(id));
const valuesOf = (root) => Object.fromEntries(all("[name]", root).map((field) => [field.name, field.value]));
const partsOf = (panel) => ["form", ".working", ".result"].map((part) => panel.querySelector(part));
const serials = new Map();
const shownControls = new Map();
// Choices outlive a reload in this tab's own storage. The address would put them in the history.
const kept = JSON.parse(sessionStorage.amrstats ?? "{}");
const keep = (changes) => (sessionStorage.amrstats = JSON.stringify(Object.assign(kept, changes)));
let serial = 0;
let session;

const showWork = (line, text) => {
  clearInterval(line.timer);
  line.replaceChildren();
  if (!text) return;
  const [bar, words, clock] = ["progress", "span", "span"].map((tag) => document.createElement(tag));
  const start = Date.now();
  words.textContent = `${text}…`;
  clock.ariaHidden = true;
  line.append(bar, words, clock);
  line.timer = setInterval(() => (clock.textContent = `${Math.round((Date.now() - start) / 1000)} s`), 1000);
};

const ask = (panel) => {
  const map = panels.atlas.querySelector(".explorer");
  if (!session || ([panels.mapped, panels.tested].includes(panel) && !map)) return;
  const [form, working] = partsOf(panel);
  const chosen = (one) => ({ ...kept[one.id], ...valuesOf(partsOf(one)[0]) });
  const values = { ...chosen(panels.sources), ...chosen(panels.atlas), ...chosen(panel) };
  if (panel === panels.mapped) Object.assign(values, valuesOf(map), { view: map.querySelector("[name=view]").selectedOptions[0].text });
  serials.set(panel, ++serial);
  if (panel.ariaBusy !== "true") showWork(working, panel.dataset.working);
  panel.ariaBusy = true;
  Shiny.setInputValue(panel.id, { ...values, serial });
};

const askVisible = () => {
  for (const panel of Object.values(panels)) if (!serials.has(panel) && !panel.closest("[hidden]")) ask(panel);
};

// What was shown no longer holds. With new data, neither do the choices.
const forget = (newData) => {
  if (newData === "data") history.replaceState(null, "", `/${location.search}`);
  for (const panel of Object.values(panels)) {
    if (!newData && (panel === panels.sources || panel === panels.reading)) continue;
    const [form, working, result] = partsOf(panel);
    serials.delete(panel);
    panel.ariaBusy = false;
    showWork(working);
    result.replaceChildren();
    if (newData && newData !== "stays" && panel !== panels.call && (panel !== panels.sources || newData === "breakpoints")) {
      form.replaceChildren();
      shownControls.delete(panel);
      keep({ [panel.id]: {} });
    }
  }
  askVisible();
};

const show = ({ panel: name, serial, controls, values, html, simulated }) => {
  const panel = panels[name];
  if (serial !== serials.get(panel)) return;
  const [form, working, result] = partsOf(panel);
  if (shownControls.get(panel) !== controls) {
    const focused = form.contains(document.activeElement) && document.activeElement.name;
    shownControls.set(panel, controls);
    form.innerHTML = controls;
    if (focused) form.elements[focused]?.focus();
  }
  for (const field of form.elements) if (field.value !== values[field.name]) field.value = values[field.name];
  keep({ [name]: values });
  // Unlike innerHTML, a fragment runs the map's script.
  result.replaceChildren(document.createRange().createContextualFragment(html));
  startTables(result);
  if (panel === panels.sources) document.querySelector(".simulated").hidden = !simulated;
  showWork(working);
  panel.ariaBusy = false;
  // The map rewrites its headings whenever its pair, year or country changes.
  const headings = new MutationObserver(() => ask(panels.mapped));
  for (const heading of all(".explorer h3", result)) headings.observe(heading, { childList: true });
  if (panel === panels.atlas) ask(panels.tested);
  result.querySelector("[name=view]")?.addEventListener("change", () => ask(panels.mapped));
};

// Resolves to the response, or shows why there is none.
const request = async (doing, address, options) => {
  problem.textContent = "";
  showWork(transfer, doing);
  try {
    const response = await fetch(address, options);
    if (response.ok) return response;
    problem.textContent = await response.text();
  } catch {
    problem.textContent = "The file did not get through. Check that the dashboard is still running.";
  } finally {
    showWork(transfer);
  }
};

let uploads = Promise.resolve();
const send = (doing, kind, body) => {
  uploads = uploads.then(async () => {
    if (await request(doing, `upload/${session}?kind=${kind}`, { method: "POST", body })) {
      forget(kind === "mend" ? "data" : kind);
    } else ask(panels.reading);
  });
};

const upload = (files, kind) => {
  if (files.reduce((sum, file) => sum + file.size, 0) > MAX_UPLOAD) {
    problem.textContent = TOO_LARGE;
    return;
  }
  const body = new FormData();
  files.forEach((file, i) => body.append(i, file));
  send(`Reading ${files.map((file) => file.name).join(", ")}`, kind, body);
};

const turnPage = () => {
  const asked = new URLSearchParams(location.search).get("page");
  const name = all("nav button").some((button) => button.value === asked) ? asked : "explore";
  for (const button of all("nav button")) button.ariaCurrent = button.value === name ? "page" : "false";
  for (const page of all("[data-page]")) page.hidden = page.dataset.page !== name;
  askVisible();
};

const download = async (panel, name) => {
  const response = await request(`Writing ${name}`, `download/${session}/${panel.id}/${name}`);
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};

for (const panel of Object.values(panels)) {
  const [form] = partsOf(panel);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    problem.textContent = "";
    if (panel === panels.sources) forget();
    else ask(panel);
  });
  panel.addEventListener("click", ({ target }) => {
    if (target.dataset.file && panel.ariaBusy !== "true") download(panel, target.dataset.file);
  });
}
for (const input of all("[type=file]")) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) upload(files, input.dataset.kind);
  });
}
for (const button of all("nav button")) {
  button.addEventListener("click", () => {
    if (button.ariaCurrent !== "page") history.pushState(null, "", `?page=${button.value}${location.hash}`);
    if (session) problem.textContent = "";
    turnPage();
  });
}
panels.reading.addEventListener("submit", (event) => {
  event.preventDefault();
  send("Reading the file again", "mend", new FormData(event.target));
});
addEventListener("popstate", turnPage);
turnPage();

Shiny.addCustomMessageHandler("view", show);
jQuery(document).on("shiny:sessioninitialized", async () => {
  const own = Shiny.shinyapp.config.sessionId;
  if (kept.session) {
    await fetch(`upload/${own}?kind=reload`, { method: "POST", body: new URLSearchParams({ earlier: kept.session }) });
  }
  keep({ session: (session = own) });
  askVisible();
}).on("shiny:disconnected", () => {
  session = undefined;
  for (const line of all(".working")) showWork(line);
  for (const part of all("header, main")) part.inert = true;
  problem.textContent = "The dashboard has stopped. Start it again, and reload this page.";
});
