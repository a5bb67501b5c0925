// What each node last said, and whether that still holds. It is kept by workflow, so it outlives undo and tabs.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const REMEMBERED = 32; // texts for each node, since the server can answer from its cache without repeating them
const resultsByWorkflow = new WeakMap();
const jobs = new Map();
let inOrder = Promise.resolve(); // a job's first events can come before the reply that gives its id

// The results of the open workflow, by the ids that nodes have in a job.
function openResults() {
  const workflow = app.extensionManager.workflow.activeWorkflow ?? app;
  if (!resultsByWorkflow.has(workflow)) resultsByWorkflow.set(workflow, new Map());
  return resultsByWorkflow.get(workflow);
}

// A seed that changes by itself after each run was not changed by the user.
const changesItself = (widget) => widget.linkedWidgets?.some((control) => /^(random|incr|decr)/.test(control.value));
const isInput = (widget) => widget.serialize !== false && widget.options?.serialize !== false;

function settingsOf(node) {
  const values = (node.widgets ?? []).filter((widget) => isInput(widget) && !changesItself(widget));
  const wires = (node.inputs ?? []).map((_, slot) => node.getInputLink(slot));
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

// The node's text, and whether the latest job confirmed it for the graph as it is now.
export function resultAt(place) {
  const result = openResults().get(place.id);
  if (result?.type !== place.node.type) return { text: "", current: true };
  const signature = place.signature();
  return { text: result.texts.get(signature) ?? result.latest, current: signature === result.confirmed };
}

function unconfirm(job) {
  for (const result of job.results.values()) result.confirmed = null;
}

function confirm(job, id, said) {
  const { type, signature } = job.nodes.get(id) ?? {};
  const texts = job.results.get(id)?.texts ?? new Map();
  const text = said ?? texts.get(signature);
  if (!type || text === undefined) return;
  texts.delete(signature);
  texts.set(signature, text);
  if (texts.size > REMEMBERED) texts.delete(texts.keys().next().value);
  job.results.set(id, { type, texts, latest: text, confirmed: signature });
}

function onJob(event, handle) {
  api.addEventListener(event, ({ detail }) => {
    inOrder = inOrder.then(() => jobs.has(detail.prompt_id) && handle(jobs.get(detail.prompt_id), detail));
  });
}

// The server runs the outputs that it can and calls that a success. Ours show words, so it always finds some.
function warnOfDroppedOutputs(reply, graph) {
  const reasons = Object.entries(reply.node_errors ?? {}).flatMap(([id, { errors, class_type }]) =>
    errors.map((error) => `${graph[id]?._meta?.title ?? class_type}: ${error.details || error.message}`),
  );
  if (!reasons.length) return;
  app.extensionManager.toast.add({
    severity: "error",
    life: 15_000,
    summary: "Only part of this workflow will run",
    detail: `${reasons.join("\n")}\nMend that node, or bypass it.`,
  });
}

export function followRuns() {
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = function (number, prompt, ...rest) {
    const places = [...placesIn(rootGraph())];
    const nodes = new Map(places.map(({ id, node, signature }) => [id, { type: node.type, signature: signature() }]));
    const job = { results: openResults(), nodes };
    const queued = queuePrompt.call(this, number, prompt, ...rest);
    const noted = queued.then(
      (reply) => {
        jobs.set(reply.prompt_id, job);
        if (nodes.size) warnOfDroppedOutputs(reply, prompt.output);
      },
      () => unconfirm(job),
    );
    inOrder = Promise.allSettled([inOrder, noted]);
    return queued;
  };
  onJob("execution_start", unconfirm);
  onJob("execution_cached", (job, { nodes }) => nodes.forEach((id) => confirm(job, id)));
  onJob("executed", (job, { node, output }) => {
    if (output?.text) confirm(job, node, [...output.text, ...(output.left_out ?? [])].join("\n\n"));
  });
  for (const end of ["execution_success", "execution_error", "execution_interrupted"]) {
    onJob(end, (_, { prompt_id }) => jobs.delete(prompt_id));
  }
}
