// Shows source lines and diffs.

const TOKEN_KINDS = ["comment", "literal", "intrinsic", "keyword"];
const TOKEN = new RegExp(
  [
    /(\/\/.*|\/\*.*?(?:\*\/|$))/,
    /("(?:\\.|[^"\\])*"|\b\d[\w.]*)/,
    /\b(__(?:sync|shfl|ballot|any|all|activemask|match)\w*|threadIdx|blockIdx|blockDim|gridDim)\b/,
    /(#\s*\w+|\b(?:__\w+__|auto|bool|break|case|char|const|constexpr|continue|do|double|else|extern|false|float|for|goto|if|inline|int|long|namespace|return|short|static|struct|switch|template|true|typename|unsigned|using|void|volatile|while)\b)/,
  ].map((part) => part.source).join("|"),
  "g",
);

/** The kind of token that each character is part of. A mark can start in the midst of one. */
function tokenKinds(text) {
  const kinds = new Array(text.length);
  for (const match of text.matchAll(TOKEN)) {
    kinds.fill(TOKEN_KINDS[match.slice(1).findIndex(Boolean)], match.index, match.index + match[0].length);
  }
  return kinds;
}

function coloured(text, kinds) {
  const pieces = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (end < text.length && kinds[end] === kinds[start]) continue;
    pieces.push(kinds[start] ? html("span", { class: kinds[start] }, text.slice(start, end)) : text.slice(start, end));
    start = end;
  }
  return pieces;
}

function codeLine(line, kind, sign = "") {
  if (!line) return html("div", { class: "line absent" });
  const textOf = (part) => part.plain ?? part.marked ?? "";
  const kinds = tokenKinds(line.parts.map(textOf).join(""));
  const parts = line.parts.map((part) => {
    if (part.cut) return html("span", { class: "cut" }, `… ${plural(part.cut, "character")} not shown …`);
    const pieces = coloured(textOf(part), kinds.splice(0, textOf(part).length));
    return part.marked ? html("mark", {}, pieces) : pieces;
  });
  return html("div", { class: `line ${kind}` },
    html("span", { class: "number" }, String(line.number)),
    html("span", { class: "sign" }, sign),
    html("span", { class: "text" }, parts));
}

function diffRow(row) {
  const [removed, added] = { same: ["", ""], indented: ["", "»"], changed: ["−", "+"] }[row.kind];
  const isWhole = !row.old || !row.new;
  return html("div", { class: `row ${row.kind}${isWhole ? " whole" : ""}` },
    codeLine(row.old, "old", removed), codeLine(row.new, "new", added));
}

function fileDiff(file) {
  const hunks = file.hunks.map((rows, index) => [index > 0 && html("div", { class: "skip" }, "⋯"), rows.map(diffRow)]);
  return html("div", { class: "code diff" }, html("div", { class: "file" }, file.path), hunks);
}

function excerpt(finding) {
  const lines = finding.excerpt.map((line) => codeLine(line, line.number === finding.line ? "site" : ""));
  return html("div", { class: "code excerpt" }, lines);
}
