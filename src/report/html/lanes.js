// Draws a witness: one row a warp, and one square a lane.

const [CELL, LABEL_WIDTH, AXIS_HEIGHT] = [16, 78, 16];

/** `access` is "reads" or "writes" for a thread of a race. */
function laneSquare(x, y, { reaches, isNamed, isRead, access }) {
  const kind = `lane${reaches ? " reach" : ""}${isNamed ? " named" : ""}${access ? ` racer ${access}` : ""}`;
  return [
    svg("rect", { x: x + 1.5, y: y + 1.5, width: CELL - 3, height: CELL - 3, rx: 2, class: kind }),
    isRead && svg("circle", { cx: x + CELL / 2, cy: y + CELL / 2, r: 3, class: "read" }),
    access && svg("text", { x: x + CELL / 2, y: y + CELL - 4.5, class: "access" }, access[0].toUpperCase()),
  ];
}

/** A run of warps that look the same is one row. */
function warpRows({ reach, named, read }, threads, accesses) {
  const has = (words, thread) => ((words[thread >> 5] ?? 0) >>> (thread & 31) & 1) === 1;
  const rows = [];
  for (let warp = 0; warp * 32 < threads; warp++) {
    const lanes = [];
    for (let thread = warp * 32; thread < Math.min(threads, warp * 32 + 32); thread++) {
      lanes.push({ reaches: has(reach, thread), isNamed: has(named, thread), isRead: has(read, thread), access: accesses.get(thread) });
    }
    if (JSON.stringify(rows.at(-1)?.lanes) === JSON.stringify(lanes)) rows.at(-1).last = warp;
    else rows.push({ first: warp, last: warp, lanes });
  }
  return rows;
}

function laneLegend({ named, read }, accesses) {
  const key = (label, marks) =>
    html("span", {}, svg("svg", { width: CELL, height: CELL, "aria-hidden": "true" }, laneSquare(0, 0, marks)), ` ${label}`);
  return html("figcaption", {},
    key("reaches the site", { reaches: true }),
    key("does not", {}),
    named.length > 0 && key("in its warp's mask", { isNamed: true }),
    read.length > 0 && key("is read", { isRead: true }),
    [...accesses].map(([thread, access]) => key(`thread ${thread} ${access}`, { access })));
}

function lanePicture(witness) {
  const [x, y, z] = witness.block;
  const threads = x * y * z || witness.reach.length * 32;
  const accesses = new Map(witness.racers.map(([thread, writes]) => [thread, writes ? "writes" : "reads"]));
  const rows = warpRows(witness, threads, accesses).map(({ first, last, lanes }, index) => {
    const top = AXIS_HEIGHT + index * CELL;
    return svg("g", { class: "warp" },
      svg("text", { x: 0, y: top + 12 }, first === last ? `warp ${first}` : `warps ${first}-${last}`),
      lanes.map((marks, lane) => laneSquare(LABEL_WIDTH + lane * CELL, top, marks)));
  });
  const axis = [0, 8, 16, 24, 31].map((lane) =>
    svg("text", { x: LABEL_WIDTH + (lane + 0.5) * CELL, y: 11, "text-anchor": "middle" }, String(lane)));
  const [width, height] = [LABEL_WIDTH + 32 * CELL, AXIS_HEIGHT + rows.length * CELL + 4];
  return html("figure", {},
    html("h3", {}, `A block of ${plural(threads, "thread")}`),
    svg("svg", { class: "lanes", width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": witness.text },
      svg("text", { x: 0, y: 11 }, "lane"), axis, rows),
    laneLegend(witness, accesses));
}
