// A reference's share of the total weight of the chains it belongs to.
const BYPASSED = 4;
const LINKS = ["StyleloomReference", "StyleloomLoadStyle", "StyleloomBlend", "StyleloomSaveStyle", "Reroute"];

// NaN where the weight comes over a wire and is known only once the job runs.
function weightOf(node) {
  if (node.mode === BYPASSED) return 0;
  if (node.inputs.some((input) => input.name === "weight" && input.link != null)) return NaN;
  return Number(node.widgets?.find((widget) => widget.name === "weight")?.value ?? 0);
}

function totalUpTo(node, seen = new Set()) {
  if (!node) return 0;
  if (!LINKS.includes(node.type) || seen.has(node)) return NaN;
  const slot = node.type === "Reroute" ? 0 : node.findInputSlot("references");
  return weightOf(node) + totalUpTo(node.getInputNode(slot), seen.add(node));
}

function chainEnds(node, seen = new Set()) {
  if (seen.has(node)) return [];
  seen.add(node);
  const next = (node.getOutputNodes(0) ?? []).filter((other) => LINKS.includes(other.type));
  return next.length ? next.flatMap((other) => chainEnds(other, seen)) : [node];
}

export function shareOf(node) {
  const shares = chainEnds(node).map((end) => weightOf(node) / totalUpTo(end));
  if (!shares.length || shares.some(Number.isNaN)) return "";
  return `${[...new Set(shares.map((share) => `${Math.round(share * 100)}%`))].join(" or ")} of the total weight`;
}
