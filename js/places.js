// Where our nodes are on the canvas, subgraphs included, and what their results depend on.
import { app } from "../../scripts/app.js";

// A seed that changes by itself after each run was not changed by the user.
const changesItself = (widget) => widget.linkedWidgets?.some((control) => /^(random|incr|decr)/.test(control.value));
const isInput = (widget) => widget.serialize !== false && widget.options?.serialize !== false;

export function settingsOf(node) {
  const values = (node.widgets ?? []).filter((widget) => isInput(widget) && !changesItself(widget));
  const wires = (node.inputs ?? []).map(({ link }) => node.graph.links.get(link));
  return [
    node.type,
    node.mode,
    values.map(({ value }) => (typeof value === "object" ? null : value)),
    wires.filter(Boolean).map((wire) => [wire.origin_id, wire.origin_slot]),
    node.subgraph?.nodes.map(settingsOf),
  ];
}

// All that a node's result depends on. `around` are the subgraph nodes that it lies in.
function signatureOf(node, around) {
  const sources = new Set([node, ...around]);
  for (const one of sources) {
    one.inputs?.forEach((_, slot) => sources.add(one.getInputNode(slot) ?? one));
  }
  return JSON.stringify([...sources].map(settingsOf));
}

// Each of our nodes, with the id that it has in a job: "4:2" within a subgraph.
export function* placesIn(graph, around = []) {
  for (const node of graph.nodes) {
    const id = [...around, node].map((one) => one.id).join(":");
    if (node.subgraph) yield* placesIn(node.subgraph, [...around, node]);
    else if (node.type?.startsWith("Styleloom")) yield { node, id, signature: () => signatureOf(node, around) };
  }
}

export const rootGraph = () => app.rootGraph ?? app.graph;

export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);
export const isWired = (node, name) => node.inputs.some((input) => input.name === name && input.link != null);
