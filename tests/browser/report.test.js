// The HTML report, in each browser. CHROMIUM and FIREFOX name the programs if they are not on the path.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, afterEach, before, beforeEach, describe, test } from "node:test";

import puppeteer from "puppeteer-core";

import * as code from "./fixtures.js";

const MARKUP = "</script><img src=x onerror=alert(1)><!-- /*STYLE*/";

function onPath(...names) {
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  return paths.find(existsSync) ?? assert.fail(`${names[0]} is not installed`);
}

const BROWSERS = {
  chromium: () => ({
    executablePath: process.env.CHROMIUM ?? onPath("chromium"),
    args: ["--disable-component-update", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
  }),
  firefox: () => ({ browser: "firefox", executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox") }),
};

const mixedFiles = {
  "a/barriers.cu": code.barrier("first") + code.barrier("second") + code.barrier("third"),
  "a/shuffles.cu": ["p", "q", "r", "s"].map((name) => code.shuffle(name)).join(""),
  "b/helpers.cuh": code.helper("fold") + code.helper("spread") + code.helper("swap"),
  "b/race.cu": code.race,
  "x<img>/markup.cu": code.barrier("marked", ` // ${MARKUP}`),
};
const manyKernels = (file) => Array.from({ length: 25 }, (_, at) => (at % 2 ? code.shuffle : code.barrier)(`k${file}_${at}`));
const reports = {
  mixed: code.report(mixedFiles),
  many: code.report(Object.fromEntries(Array.from({ length: 10 }, (_, file) => [`${file}.cu`, manyKernels(file).join("")]))),
  shapes: code.report({
    "early.cu": code.earlyReturn, "half.cu": code.halfMask, "tail.cu": code.tail, "three.cu": code.threeIntrinsics,
    "writers.cu": code.twoWriters, "long.cu": code.shuffle("lengthy", "n + ".repeat(150)),
  }),
  clean: code.report({ "a.cu": code.clean, "b.cu": code.clean }),
  unread: code.report({ "a.cu": code.clean, "b.cu.in": code.barrier("b") }),
};

for (const [name, options] of Object.entries(BROWSERS)) {
  describe(name, () => {
    let browser, page, errors;
    before(async () => {
      browser = await puppeteer.launch({ ...options(), timeout: 120_000 });
    });
    after(() => browser?.close());
    beforeEach(async () => {
      [page, errors] = [await browser.newPage(), []];
      page.on("pageerror", (error) => errors.push(error));
      await page.setViewport({ width: 1300, height: 800 });
    });
    afterEach(async () => {
      await page.close();
      assert.deepEqual(errors, []);
    });

    /** What a reader sees of each element that matches. */
    const texts = (selector) => page.$$eval(selector, (all) =>
      all.filter((it) => it.checkVisibility()).map((it) => it.textContent.trim()));
    const cells = (table) => page.$$eval(`${table} tr:has(td)`, (rows) =>
      rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));
    const places = () => texts("summary .place");
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    const address = () => page.evaluate(() => location.href);
    const travel = (steps) => page.evaluate((steps) => new Promise((arrived) => {
      addEventListener("popstate", () => arrived(), { once: true });
      history.go(steps);
    }), steps);
    async function visit(url) {
      await page.goto("about:blank");
      await page.goto(url);
    }
    async function press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
      // A `details` tells that it has opened only in a later task.
      await page.evaluate(() => new Promise((later) => setTimeout(later)));
    }

    test("source text stays text", async () => {
      await visit(`${reports.mixed}#text=marked`);
      assert.deepEqual(await texts(".excerpt .comment"), [`// ${MARKUP}`]);
      assert.deepEqual(await page.$$("img"), []);
    });

    test("the address of an open finding leads to it, past the first page too", async () => {
      await visit(reports.many);
      assert.equal((await places()).length, 100);
      await page.click("#more");
      await page.click("#more");
      await page.click(".group:nth-child(240) summary");
      const [link, opened] = [await address(), await texts("[open] summary")];
      await visit(link);
      assert.deepEqual(await texts("[open] summary"), opened);
      assert.deepEqual([await focused()], opened);
      assert.ok(await (await page.$("[open] summary")).isIntersectingViewport());
      assert.equal(await page.$eval("[open] .link", (it) => it.href), link);

      await visit(`${reports.mixed}#finding=gone&rule=none`);
      assert.match((await texts("#count"))[0], /^12 of 12 findings\. .*not among them/);
    });

    test("after Back, Forward and a reload, the filters say what the list shows", async () => {
      const state = async () => [await page.$eval("[name=fix]", (it) => it.value), (await places()).length];
      await visit(reports.mixed);
      await page.select("[name=fix]", "manual");
      assert.deepEqual(await state(), ["manual", 1]);
      await travel(-1);
      assert.deepEqual(await state(), ["", 12]);
      await travel(1);
      assert.deepEqual(await state(), ["manual", 1]);
      await page.reload();
      assert.deepEqual(await state(), ["manual", 1]);
      await page.goto(reports.clean);
      await page.evaluate(() => void setTimeout(() => history.back()));
      await page.waitForSelector(".finding");
      assert.deepEqual(await state(), ["manual", 1]);
    });

    test("each assumption has its count and its line, and accepting it changes the totals", async () => {
      const callers = async () => (await cells("#by-assumption")).find((row) => row[0] === "callers").slice(2);
      await visit(reports.mixed);
      assert.deepEqual(await texts(".card b"), ["12", "8", "0", "3", "1", "0"]);
      assert.deepEqual(await callers(), ['assume = ["callers"]', "3", "3"]);
      for (const [id] of await cells("#by-assumption")) await page.click(`#accept-${id}`);
      assert.deepEqual(await texts(".card b"), ["12", "8", "3", "0", "1", "0"]);

      const [, line] = await texts("#accepting code");
      await visit(code.report({ ...mixedFiles, "warpmend.toml": line }));
      assert.deepEqual(await texts(".card b"), ["12", "8", "3", "0", "1", "0"]);
      assert.deepEqual(await callers(), ['assume = ["callers"]', "0", "3"]);
    });

    test("the tables follow the filters", async () => {
      await visit(reports.mixed);
      await page.click("#folder-b");
      assert.deepEqual((await cells("#by-rule")).map((row) => row.join(" ")), ["legacy-intrinsic 0 0 3 0 3", "thread-order 0 0 0 1 1"]);
      await page.type("[name=text]", "clash");
      assert.deepEqual(await cells("#by-folder"), [["b", "0", "0", "0", "1", "1"]]);
      assert.deepEqual(await texts("#assumptions"), []);
      await page.click("#clear");
      assert.equal((await cells("#by-folder")).length, 3);
    });

    test("search takes a rule, an assumption, a place and several words", async () => {
      const found = async (text) => {
        await page.click("#clear");
        await page.type("[name=text]", text);
        return places();
      };
      await visit(reports.mixed);
      assert.deepEqual(await found("thread-order"), ["b/race.cu:4"]);
      assert.equal((await found("callers")).length, 3);
      assert.deepEqual(await found("barriers.cu:14"), ["a/barriers.cu:14"]);
      assert.deepEqual(await found("barriers.cu:1"), []);
      assert.deepEqual(await found("Second divergent"), ["a/barriers.cu:14"]);
    });

    test("a picture has the mask of every warp, and says who writes", async () => {
      await visit(`${reports.shapes}#text=half.cu`);
      assert.deepEqual(await texts(".warp > text"), ["warps 0-3"]);
      assert.equal((await page.$$(".warp .named")).length, 16);

      await visit(`${reports.shapes}#text=writers.cu`);
      assert.deepEqual(await texts(".lanes .access"), ["W", "W"]);
      assert.doesNotMatch((await texts("figcaption"))[0], /\bread/);
      await visit(`${reports.mixed}#text=race.cu`);
      assert.deepEqual((await texts(".lanes .access")).sort(), ["R", "W"]);
    });

    test("a diff pairs a line with itself however it is indented, and marks the words that changed", async () => {
      await visit(`${reports.shapes}#text=early.cu`);
      const indented = ["row[threadIdx.x] = out[threadIdx.x];", "out[threadIdx.x + 64] = 7;"];
      for (const side of ["old", "new"]) assert.deepEqual((await texts(`.indented .${side} .text`)).slice(0, 2), indented);

      await visit(`${reports.shapes}#text=long.cu`);
      assert.equal((await texts(".changed .old mark"))[0], "__shfl_xor");
      assert.match((await texts(".changed:not(.whole) .new .text"))[0], /characters not shown.*shfl_xor/);
      assert.match((await texts(".site .text"))[0], /characters not shown.*__shfl_xor/);
    });

    test("a narrow window has one column and does not scroll sideways", async () => {
      const lefts = () => page.$$eval(".changed:not(.whole) .line", (all) => new Set(all.map((it) => it.offsetLeft)).size);
      await visit(`${reports.shapes}#text=three.cu`);
      assert.equal(await lefts(), 2);
      await page.setViewport({ width: 400, height: 800 });
      assert.equal(await lefts(), 1);
      await visit(`${reports.mixed}#text=helpers`);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    });

    test("a change stands once below its findings, and a repeated fault is told once", async () => {
      await visit(`${reports.shapes}#text=three.cu`);
      assert.equal((await texts("[open] summary")).length, 3);
      assert.deepEqual(await texts(".change h3"), ["The change in three, for 3 findings"]);
      assert.equal((await texts(".diff")).length, 1);
      await visit(`${reports.shapes}#text=tail.cu`);
      assert.equal((await texts("dd")).filter((text) => text.includes("not ordered")).length, 1);
    });

    test("a clean project says what was checked", async () => {
      await visit(reports.clean);
      assert.match((await texts("#scope"))[0], /Checked 2 CUDA files.*Analysed 2 of 2 barriers/);
      assert.deepEqual(await texts("#clean, #filters"), ["No findings."]);
      await visit(reports.unread);
      assert.deepEqual(await texts("#clean, #gaps summary"), ["No findings in the code that was analysed.", "Not analysed: 1 place"]);
    });

    test("the keyboard alone searches, filters, accepts and opens", async () => {
      await visit(reports.mixed);
      await press("j", "j", "j", "k", "Enter");
      assert.deepEqual(await texts("[open] summary .place"), ["a/barriers.cu:14"]);
      assert.equal((await texts(".diff")).length, 1);
      assert.match(await address(), /#finding=/);
      await press("Enter");
      assert.deepEqual(await texts(".diff"), []);
      assert.doesNotMatch(await address(), /finding=/);

      await press("/", ..."jk");
      assert.deepEqual(await places(), []);
      await press("Backspace", "Backspace", "Tab", "ArrowDown");
      assert.deepEqual(new Set(await texts("summary b")), new Set(["error[divergent-barrier]"]));
      await press("Tab", "Tab", "Tab", "Tab", "Tab", "Enter", "Tab", " ");
      assert.match(await address(), /#accept=/);
      await press("Tab", "Enter");
      assert.equal((await places()).length, 3);
      assert.equal(await page.evaluate(() => document.activeElement.getAttribute("aria-pressed")), "true");
    });
  });
}
