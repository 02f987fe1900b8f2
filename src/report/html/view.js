// What the reader has chosen to see. It lives in the address alone, so that a link, Back and a reload all show the same.

const data = JSON.parse(byId("data").textContent);
const STATUSES = ["safe", "accepted", "assumed", "manual"];

const folderOf = (path) => path.replace(/\/?[^/]*$/, "") || ".";

/** Each filter with a list of choices, and the choices that a finding answers to. */
const FACETS = {
  rule: (finding) => [finding.rule],
  fix: (finding) => [finding.status],
  assumption: (finding) => finding.assumes,
  level: (finding) => [finding.level],
  folder: (finding) => [folderOf(finding.path)],
};

const choices = (facet) => (facet === "fix" ? STATUSES : [...grouped(data.findings, FACETS[facet]).keys()].sort());

/** `accept` holds the assumptions that the reader has ticked, and `finding` the id of the one in view. */
function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = { text: given.get("text") ?? "", finding: given.get("finding") ?? "" };
  for (const facet in FACETS) view[facet] = choices(facet).includes(given.get(facet)) ? given.get(facet) : "";
  view.accept = (given.get("accept") ?? "").split(",").filter((id) => Object.hasOwn(data.meanings, id));
  return view;
}

const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value.length))}`;

/** A step that is not worth a press of Back, such as a typed letter, takes the place of the one before. */
function remember(changes, isStep) {
  const address = addressOf({ ...currentView(), ...changes });
  if (address !== (location.hash || "#")) history[isStep ? "pushState" : "replaceState"](null, "", address);
}

function statusOf(finding, view) {
  if (finding.safety !== "assumed") return finding.safety;
  return finding.awaits.every((id) => view.accept.includes(id)) ? "accepted" : "assumed";
}

function searchText(finding) {
  const changes = finding.changes.map((index) => data.changes[index]);
  const parts = [
    `${finding.level}[${finding.rule}] ${finding.path}:${finding.line}:${finding.column}`,
    finding.function, finding.message, finding.witness, changes.length ? "" : finding.manual?.reason,
    finding.related.map((note) => `${note.path}:${note.line}:${note.column}`),
    changes.map((change) => [change.reasons, change.assumptions]),
  ];
  return parts.flat(Infinity).join(" ").replaceAll("`", "").toLowerCase();
}

function matchingFindings(view) {
  // `a.cu:1` does not mean `a.cu:12`.
  const words = view.text.toLowerCase().replaceAll("`", "").split(/\s+/).map((word) => word.replace(/^([^:]*:\d+)$/, "$1:"));
  const facets = Object.keys(FACETS).filter((facet) => view[facet]);
  return data.findings.filter((finding) =>
    facets.every((facet) => FACETS[facet](finding).includes(view[facet])) &&
    words.every((word) => !word || (finding.searchText ??= searchText(finding)).includes(word)));
}
