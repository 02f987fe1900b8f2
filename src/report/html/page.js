// Puts the page together, and answers the reader.

const filters = byId("filters");
const inactiveCode = data.unanalyzed.filter((gap) => gap.kind === "inactive");
const lostCode = data.unanalyzed.filter((gap) => gap.kind !== "inactive");

function show() {
  const [view, focused] = [currentView(), document.activeElement?.id];
  for (const finding of data.findings) finding.status = statusOf(finding, view);
  for (const name of [...Object.keys(FACETS), "text"]) {
    // To set it again would move the caret.
    if (filters.elements[name].value !== view[name]) filters.elements[name].value = view[name];
  }
  const matching = matchingFindings(view);
  showCards(lostCode.length);
  showAssumptions(matching, view);
  showTotals("rule", matching, view);
  showTotals("folder", matching, view);
  showFindings(matching, view);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function choose(changes, isStep = true) {
  remember({ ...changes, finding: "" }, isStep);
  show();
}

function followAddress() {
  show();
  const summary = byId(`finding-${currentView().finding}`);
  summary?.focus({ preventScroll: true });
  summary?.scrollIntoView();
}

function onKey(event) {
  if (event.target.matches("input[type=search], select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = { "/": () => filters.elements.text.focus(), j: () => step(1), k: () => step(-1) }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function showGaps(title, gaps) {
  if (!gaps.length) return;
  const items = gaps.map((gap) => html("li", {}, place(gap), " ", prose(gap.reason)));
  byId("gaps").append(html("details", {}, html("summary", {}, `${title}: ${plural(gaps.length, "place")}`), html("ul", {}, items)));
}

function showScope() {
  const targets = `${data.from ? `the upgrade from ${data.from} to ` : ""}${data.targets.join(" and ")}`;
  const hidden = data.hidden.length ? ` Not shown: ${data.hidden.join(", ")}.` : "";
  document.title = byId("title").textContent = `warpmend: ${data.project}`;
  byId("scope").textContent = `Checked ${plural(data.files, "CUDA file")} for ${targets}. ${data.coverage}${hidden}`;
  showGaps("Not analysed", lostCode);
  showGaps("In inactive code", inactiveCode);
}

function startReview() {
  groupByChange();
  for (const facet in FACETS) {
    const options = choices(facet).map((name) => html("option", { value: name }, name));
    fill(filters.elements[facet], {}, [html("option", { value: "" }, "all"), options]);
  }
  filters.oninput = ({ target }) => choose({ [target.name]: target.value }, target.name !== "text" || !currentView().text);
  filters.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => choose(Object.fromEntries([...Object.keys(FACETS), "text"].map((name) => [name, ""])));
  history.scrollRestoration = "manual";
  addEventListener("popstate", followAddress);
  addEventListener("keydown", onKey);
  byId("review").hidden = false;
  followAddress();
}

showScope();
if (data.findings.length) {
  startReview();
} else {
  byId("clean").textContent = lostCode.length ? "No findings in the code that was analysed." : "No findings.";
  byId("clean").classList.add(lostCode.length ? "assumed" : "safe");
}
