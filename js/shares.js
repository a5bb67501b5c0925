// Each reference's share of the total weight, from the graph as the Run button would send it.
import { app } from "../../scripts/app.js";
import { placesIn, rootGraph, settingsOf } from "./places.js";

const WEIGHTED = ["StyleloomReference", "StyleloomMoodboard", "StyleloomPalette", "StyleloomLoadStyle"];
const LINKS = [...WEIGHTED, "StyleloomBlend", "StyleloomSaveStyle"]; // hand on the weights that they get
const SWEEP = "StyleloomWeightSweep";
// A reference's share is that at the nodes which draw with it or, if there are none, at those which only look at it.
const USERS = [["StyleloomApply", "StyleloomCompare", SWEEP], ["StyleloomSaveStyle"], ["StyleloomScore", "StyleloomBlend"]];
const HALVES = ["marks", "colours"];

let shares = new Map();
let derivedFrom = "";

// To the even tenth, so that two shares always add up to 100.
export const percent = (share) =>
  share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1, roundingMode: "halfEven" });

// An input's value, also through a primitive node. Undefined if it is known only once the job runs.
function valueOf(graph, id, name, absent) {
  const value = graph[id].inputs[name] ?? absent;
  if (!Array.isArray(value)) return value;
  return graph[value[0]]?.class_type?.startsWith("Primitive") ? valueOf(graph, value[0], "value") : undefined;
}

// The weighted nodes whose references are on this wire, and whether there can be others that we cannot see.
function chainOn(graph, wire) {
  const seen = new Set();
  let id = wire[0];
  while (LINKS.includes(graph[id]?.class_type) && !seen.has(id)) {
    seen.add(id);
    id = graph[id].inputs.references?.[0];
  }
  return { members: [...seen].filter((one) => WEIGHTED.includes(graph[one].class_type)), open: id in graph };
}

const takeOf = (graph, id) =>
  graph[id].class_type === "StyleloomPalette" ? "colours" : valueOf(graph, id, "take", "everything");

// Among those that give this half of a style outside all regions. NaN if it is not known yet.
function weightOf(graph, id, half) {
  const take = takeOf(graph, id);
  if (take === undefined) return NaN;
  return graph[id].inputs.region || ![half, "everything"].includes(take) ? 0 : Number(valueOf(graph, id, "weight", 1));
}

function shareIn(graph, id, chains) {
  if (!(id in graph)) return { text: "Left out" };
  const own = USERS.map((types) => chains.filter((one) => types.includes(one.type) && one.members.includes(id)));
  const used = own.find((found) => found.length);
  // Another pack's node may hand the references on.
  if (!used) return { text: chains.some((one) => one.foreign && one.members.includes(id)) ? "" : "Not in use" };
  if (graph[id].inputs.region) return { text: "Acts in its region" };
  if (used.some((one) => one.type === SWEEP)) return { text: "Weight Sweep sets its share" };
  const take = takeOf(graph, id);
  const halves = HALVES.includes(take) ? [take] : HALVES;
  const found = halves.map((half) =>
    used.map(({ members, open }) => {
      const total = members.reduce((sum, one) => sum + weightOf(graph, one, half), open ? NaN : 0);
      return total === 0 ? 0 : weightOf(graph, id, half) / total;
    }),
  );
  if (found.flat().some(Number.isNaN)) return { text: "" };
  const percents = found.map((ofHalf) => [...new Set(ofHalf.map(percent))].join(" or "));
  const parts = percents[0] === percents[1] ? ["total weight"] : halves;
  return { text: parts.map((part, index) => `${percents[index]} of the ${part}`).join(", "), share: found[0][0] };
}

function sharesIn(graph, ids) {
  const chains = Object.values(graph).flatMap(({ class_type: type, inputs }) => {
    if (type?.startsWith("Styleloom")) return inputs.references ? [{ type, ...chainOn(graph, inputs.references) }] : [];
    const wires = Object.values(inputs).filter(Array.isArray);
    return wires.map((wire) => ({ foreign: true, ...chainOn(graph, wire) }));
  });
  return new Map(ids.map((id) => [id, shareIn(graph, id, chains)]));
}

// Such as a webcam's, which takes a picture and uploads it whenever the graph is turned into a job.
const actsWhenQueued = (node) =>
  node.widgets?.some((widget) => widget.serializeValue?.constructor.name === "AsyncFunction") ||
  node.subgraph?.nodes.some(actsWhenQueued);

export async function updateShares() {
  const ids = [...placesIn(rootGraph())].filter(({ node }) => WEIGHTED.includes(node.type)).map(({ id }) => id);
  const state = JSON.stringify([ids, ids.length && rootGraph().nodes.map(settingsOf)]);
  if (state === derivedFrom) return;
  derivedFrom = state;
  shares = new Map();
  if (!ids.length || rootGraph().nodes.some(actsWhenQueued)) return;
  const { output } = await app.graphToPrompt().catch(() => ({})); // a graph in the middle of an edit may not convert
  if (output && state === derivedFrom) shares = sharesIn(output, ids);
}

export const describeShare = (id) => shares.get(id)?.text ?? "";
export const shareOf = (id) => shares.get(id)?.share;
