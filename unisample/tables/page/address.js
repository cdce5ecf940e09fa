// The address holds the whole state, so that it can be copied, reloaded and gone back to.
const KEYS = ["from", "to", "q", "table", "row"];
const byId = id => document.getElementById(id);
const addressOf = state => `#${new URLSearchParams(KEYS.filter(key => state[key]).map(key => [key, state[key]]))}`;
let drawn = null;

function stateIn(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const state = Object.fromEntries(KEYS.map(key => [key, given.get(key) ?? ""]));
  for (const key of ["from", "to"]) if (!DATA.columns.includes(state[key])) state[key] = "";
  return state;
}

function draw(state) {
  drawn = state;
  byId("from").value = state.from;
  byId("to").value = state.to;
  if (byId("search").value !== state.q) byId("search").value = state.q;
  byId("home").href = addressOf({from: state.from, to: state.to});
  document.title = `${state.table || state.q.trim() || "How the frameworks differ"} · unisample`;
  const view = state.table ? tableView : state.q.trim() ? resultsView : indexView;
  byId("main").replaceChildren(make("div", "", [view(state)].flat(3)));
}

function scrollToStart() {
  const marked = document.querySelector(".marked");
  if (marked) marked.scrollIntoView(); else scrollTo(0, 0);
}

function go(state, {replace = false} = {}) {
  const isSame = addressOf(state) === addressOf(drawn);
  if (!replace) history.replaceState({scroll: scrollY}, "");
  draw(state);
  history[replace || isSame ? "replaceState" : "pushState"](null, "", addressOf(state));
  scrollToStart();
}

function restore() {
  draw(stateIn(location.hash));
  if (history.state) scrollTo(0, history.state.scroll); else scrollToStart();
}

const fitHeader = () => document.documentElement.style.setProperty("--header", `${document.querySelector("header").offsetHeight}px`);

for (const id of ["from", "to"]) {
  byId(id).append(new Option("any", ""), ...DATA.columns.map(column => new Option(title(column), column)));
  byId(id).addEventListener("change", () => go({...drawn, [id]: byId(id).value}));
}
// One search is one step back, however many keys it took.
byId("search").addEventListener("input", () =>
  go({from: drawn.from, to: drawn.to, q: byId("search").value, table: "", row: ""}, {replace: drawn.q !== "" && !drawn.table}));
byId("controls").addEventListener("submit", event => event.preventDefault());
document.addEventListener("click", event => {
  const address = event.target.closest("a")?.hash;
  if (address === undefined || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(stateIn(address));
});
history.scrollRestoration = "manual";
addEventListener("popstate", restore);
new ResizeObserver(fitHeader).observe(document.querySelector("header"));
fitHeader();
restore();
