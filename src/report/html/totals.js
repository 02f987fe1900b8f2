// The cards and tables that count findings. The cards count them all, and the tables those that pass the filters.

const countWith = (findings, status) => findings.filter((finding) => finding.status === status).length;
const largestFirst = (groups) => [...groups].sort((a, b) => b[1].length - a[1].length);
const headRow = (names) => html("tr", {}, names.map((name) => html("th", { scope: "col" }, name)));
const numberCell = (number, kind) => html("td", { class: `figure ${number ? kind : "hint"}` }, figure(number));

function showCards(lost) {
  const card = (kind, number, label) => html("div", { class: "card" }, html("b", { class: kind }, figure(number)), label);
  const statusCard = (status, label) => card(status, countWith(data.findings, status), label);
  const files = grouped(data.findings, (finding) => [finding.path]).size;
  replace("cards",
    card("total", data.findings.length, `found in ${plural(files, "file")}`),
    statusCard("safe", "with a safe fix"),
    statusCard("accepted", "fixed on accepted assumptions"),
    statusCard("assumed", "held back on assumptions"),
    statusCard("manual", "for a person"),
    card("hint", lost, "not analysed"));
}

/** It sets a filter, and clears it when pressed again. */
function filterButton(facet, name, view) {
  const isChosen = view[facet] === name;
  const button = html("button", { type: "button", id: `${facet}-${name}`, "aria-pressed": isChosen }, name);
  button.onclick = () => choose({ [facet]: isChosen ? "" : name });
  return button;
}

function showTotals(facet, matching, view) {
  const rows = largestFirst(grouped(matching, FACETS[facet])).map(([name, findings]) =>
    html("tr", {}, html("td", {}, filterButton(facet, name, view)),
      STATUSES.map((status) => numberCell(countWith(findings, status), status)), numberCell(findings.length, "total")));
  replace(`by-${facet}`, headRow([facet, ...STATUSES, "total"]), rows);
}

function acceptBox(id, view) {
  const box = html("input", { type: "checkbox", id: `accept-${id}`, "aria-label": `Accept ${id}` });
  box.disabled = !data.findings.some((finding) => finding.awaits.includes(id));
  box.checked = box.disabled || view.accept.includes(id);
  box.onchange = () => choose({ accept: box.checked ? [...view.accept, id] : view.accept.filter((other) => other !== id) });
  return box;
}

function showAssumptions(matching, view) {
  const rows = largestFirst(grouped(matching, FACETS.assumption)).map(([id, findings]) => {
    const held = view.accept.includes(id) ? [] : findings.filter((finding) => finding.awaits.includes(id));
    return html("tr", {},
      html("td", {}, acceptBox(id, view), " ", filterButton("assumption", id, view)),
      html("td", {}, prose(data.meanings[id])),
      html("td", {}, html("code", {}, acceptingLine([id]))),
      numberCell(held.length, "assumed"), numberCell(findings.length, "total"));
  });
  byId("assumptions").hidden = rows.length === 0;
  replace("by-assumption", headRow(["assumption", "meaning", "in warpmend.toml", "holds back", "total"]), rows);
  const ticked = `To accept what you have ticked, add to \`warpmend.toml\`: \`${acceptingLine(view.accept)}\``;
  replace("accepting", prose(view.accept.length ? ticked : "Tick those that are true of your code, to see what they would let through."));
}
