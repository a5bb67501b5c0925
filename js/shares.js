// A reference's share of the total weight of the chains it belongs to.
const BYPASSED = 4;
const LINKS = [
  "StyleloomReference",
  "StyleloomPalette",
  "StyleloomLoadStyle",
  "StyleloomBlend",
  "StyleloomSaveStyle",
  "Reroute",
];

const isWired = (node, name) => node.inputs.some((input) => input.name === name && input.link != null);
const valueOf = (node, name) => node.widgets?.find((widget) => widget.name === name)?.value;
const takeOf = (node) => (node.type === "StyleloomPalette" ? "colours" : (valueOf(node, "take") ?? "everything"));

// Its weight among the references that give `half` of a style, marks or colours, outside all regions.
// NaN where the weight comes over a wire and is known only once the job runs.
function weightOf(node, half) {
  if (node.mode === BYPASSED || isWired(node, "region") || ![half, "everything"].includes(takeOf(node))) return 0;
  return isWired(node, "weight") ? NaN : Number(valueOf(node, "weight") ?? 0);
}

function totalUpTo(node, half, seen = new Set()) {
  if (!node) return 0;
  if (!LINKS.includes(node.type) || seen.has(node)) return NaN;
  const slot = node.type === "Reroute" ? 0 : node.findInputSlot("references");
  return weightOf(node, half) + totalUpTo(node.getInputNode(slot), half, seen.add(node));
}

function chainEnds(node, seen = new Set()) {
  if (seen.has(node)) return [];
  seen.add(node);
  const next = (node.getOutputNodes(0) ?? []).filter((other) => LINKS.includes(other.type));
  return next.length ? next.flatMap((other) => chainEnds(other, seen)) : [node];
}

function percentOf(node, half) {
  const shares = chainEnds(node).map((end) => weightOf(node, half) / totalUpTo(end, half));
  if (!shares.length || shares.some(Number.isNaN)) return "";
  return [...new Set(shares.map((share) => `${Math.round(share * 100)}%`))].join(" or ");
}

export function shareOf(node) {
  if (isWired(node, "region")) return "Acts in its region";
  const halves = takeOf(node) === "everything" ? ["marks", "colours"] : [takeOf(node)];
  const percents = halves.map((half) => percentOf(node, half));
  if (percents.includes("")) return "";
  if (percents[0] === percents[1]) return `${percents[0]} of the total weight`;
  return halves.map((half, index) => `${percents[index]} of the ${half}`).join(", ");
}
