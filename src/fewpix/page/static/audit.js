// Starting an audit, and showing what it found.

import { assign, change } from "./commands.js";
import { byId, counted, make, nameTag, number, show } from "./dom.js";
import { listing } from "./listing.js";
import { get } from "./requests.js";
import { attempt, refresh, store } from "./store.js";

const share = (value) => `${(100 * value).toFixed(1)}%`;
const answered = () => store.sample.filter((id) => store.checks.get(id));
let complete = true;

async function begin() {
  if ((await change("audit")) === undefined) return;
  await refresh();
  listing.show({ kind: "audit" });
  byId("grid").focus();
}

async function showResults() {
  const found = await attempt(() => get("audit_results"));
  if (!found) return;
  const { estimate, low, high } = found.accuracy;
  show("accuracy", `Accuracy ${share(estimate)}`);
  const skipped = found.skipped ? ` Passing over ${counted(found.skipped, "photo")} may flatter it.` : "";
  const basis = `from ${number(found.checked)} checked of ${counted(found.rows, "photo")}, as they were labelled when the audit began`;
  show("accuracy-basis", `95% interval ${share(low)} to ${share(high)}, ${basis}.${skipped}`);
  const cells = (row) => [nameTag(row.name), number(row.labelled), number(row.estimate), `${number(row.low)} to ${number(row.high)}`];
  byId("counts").replaceChildren(...found.counts.map((row) => make("tr", {}, ...cells(row).map((cell) => make("td", {}, cell)))));
  if (!byId("results").open) byId("results").showModal();
}

export function drawAudit() {
  const [auditing, count] = [listing.view.kind === "audit", answered().length];
  byId("audit").disabled = !store.state.ready || !store.state.total || store.state.read < store.state.total;
  Object.assign(byId("show-results"), { hidden: !auditing, disabled: !count });
  const wasComplete = complete;
  complete = count === store.sample.length;
  if (auditing && complete && !wasComplete && store.state.job !== "tags") showResults();
}

// A photo may get more tags after its first, so there the audit ends with Enter.
store.on("end", () => listing.view.kind === "audit" && answered().length && showResults());

byId("audit").onclick = () => (store.sample.length ? (listing.show({ kind: "audit" }), byId("grid").focus()) : begin());
byId("show-results").onclick = showResults;
byId("audit-again").onclick = begin;
byId("learn-answers").onclick = () => {
  const classes = new Set(store.classes); // one may have been removed since
  const pairs = answered().map((id) => [id, store.checks.get(id).names]);
  assign(pairs.filter(([, names]) => names.every((name) => classes.has(name))), { book: store.labels });
};
