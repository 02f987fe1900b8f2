// The list of findings. Those that one change fixes stand together, above its diff.

const PAGE_SIZE = 100;
const OPEN_UP_TO = 10;

/** Gives the findings that share a change, at first or second hand, one `group`. */
function groupByChange() {
  for (const finding of data.findings) finding.group = [finding];
  for (const [first, ...others] of grouped(data.findings, (finding) => finding.changes).values()) {
    for (const other of others) {
      if (other.group === first.group) continue;
      for (const member of other.group) (member.group = first.group).push(member);
    }
  }
}

function facts(rows) {
  const shown = rows.filter(([, text]) => text);
  return html("dl", {}, shown.map(([label, text, at]) => [html("dt", {}, label), html("dd", {}, prose(text), at && [" ", place(at)])]));
}

function findingBody(finding) {
  const manual = finding.changes.length ? null : finding.manual;
  const list = facts([
    ["Harm", finding.harm],
    ...finding.because.map((note) => ["Because", note.message, note]),
    ["Witness", finding.witness],
    ["Effect", finding.effect],
    ["No fix", manual?.reason],
    ["By hand", manual?.step],
    ["Guide", finding.function && `\`warpmend explain ${finding.rule}\``],
  ]);
  const link = html("a", { class: "link", href: addressOf({ finding: finding.id }) }, "Link to this finding");
  return html("div", { class: "body" },
    html("div", { class: "scene" }, excerpt(finding), finding.lanes && lanePicture(finding.lanes)), list, link);
}

function groupChange(group) {
  const changes = [...new Set(group.flatMap((finding) => finding.changes))].map((index) => data.changes[index]);
  const awaited = [...new Set(group.flatMap((finding) => finding.awaits))];
  const fixed = group.length > 1 ? `, for ${plural(group.length, "finding")}` : "";
  const steps = changes.map((change, index) => [
    html("h3", {}, prose(index ? `Then, in \`${change.function}\`` : `The change in \`${change.function}\`${fixed}`)),
    facts([
      ...change.reasons.map((reason) => ["Fix", reason]),
      ["Tested", change.validation],
      ...change.assumptions.map((assumption) => ["Assumes", assumption]),
      ["Accept", !index && awaited.length > 0 && `\`${acceptingLine(awaited)}\` in \`warpmend.toml\``],
    ]),
    change.files.map(fileDiff),
  ]);
  return html("div", { class: "change" }, steps);
}

const acceptingLine = (ids) => `assume = [${[...ids].sort().map((id) => `"${id}"`).join(", ")}]`;

function findingRow(finding) {
  const summary = html("summary", { id: `finding-${finding.id}` },
    html("b", { class: finding.level }, `${finding.level}[${finding.rule}]`),
    html("span", { class: "message" }, prose(finding.message)),
    place(finding),
    html("span", { class: `tag ${finding.status}` }, finding.status));
  const row = html("details", { class: "finding" }, summary);
  // A body is built when it is first opened, which keeps a page of thousands of findings quick.
  row.build = () => {
    if (row.childElementCount === 1) row.append(findingBody(finding));
    const group = row.parentElement;
    if (finding.changes.length && !group.querySelector(".change")) group.append(groupChange(finding.group));
  };
  row.ontoggle = () => row.open && row.build();
  summary.onclick = () => {
    if (!row.open) remember({ finding: finding.id }, true);
    else if (currentView().finding === finding.id) remember({ finding: "" }, false);
  };
  return row;
}

function openRow(row) {
  row.build();
  row.open = true;
}

function showFindings(matching, view) {
  const waiting = [...grouped(matching, (finding) => [finding.group]).values()];
  let shown = 0;
  const showMore = () => {
    const goal = shown + PAGE_SIZE;
    while (waiting.length && shown < goal) {
      const group = html("div", { class: "group" }, waiting.shift().map(findingRow));
      shown += group.childElementCount;
      byId("findings").append(group);
    }
    byId("more").hidden = waiting.length === 0;
    byId("more").textContent = `Show more (${figure(matching.length - shown)} left)`;
  };
  byId("more").onclick = () => {
    const last = byId("findings").lastElementChild;
    showMore();
    last.nextElementSibling.querySelector("summary").focus();
  };
  replace("findings");
  showMore();
  if (matching.length <= OPEN_UP_TO) document.querySelectorAll(".finding").forEach(openRow);

  const isThere = matching.some((finding) => finding.id === view.finding);
  while (isThere && !byId(`finding-${view.finding}`)) showMore();
  if (isThere) openRow(byId(`finding-${view.finding}`).parentElement);
  const missing = view.finding && !isThere ? ". The finding that the link names is not among them." : "";
  byId("count").textContent = `${figure(matching.length)} of ${plural(data.findings.length, "finding")}${missing}`;
}

/** Moves the focus to the next finding, or with -1 to the one before. */
function step(direction) {
  const summaries = [...document.querySelectorAll(".finding > summary")];
  const at = summaries.findIndex((summary) => summary.parentElement.contains(document.activeElement));
  if (at + direction === summaries.length && !byId("more").hidden) byId("more").click();
  else summaries[Math.max(0, at + direction)]?.focus();
}
