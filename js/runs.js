// What each node last said, and whether that still holds. It is kept by workflow, so it outlives undo and tabs.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { placesIn, rootGraph } from "./places.js";

const REMEMBERED = 32; // outputs for each node, since the server can answer from its cache without repeating them
const resultsByWorkflow = new WeakMap();
const jobs = new Map();
let inOrder = Promise.resolve(); // a job's first events can come before the reply that gives its id

// The results of the open workflow, by the ids that nodes have in a job.
function openResults() {
  const workflow = app.extensionManager.workflow.activeWorkflow ?? app;
  if (!resultsByWorkflow.has(workflow)) resultsByWorkflow.set(workflow, new Map());
  return resultsByWorkflow.get(workflow);
}

// What the node last sent to the canvas, and whether the latest job confirmed it for the graph as it is now.
export function resultAt(place) {
  const result = openResults().get(place.id);
  if (result?.type !== place.node.type) return { output: {}, current: true };
  const signature = place.signature();
  return { output: result.outputs.get(signature) ?? result.latest, current: signature === result.confirmed };
}

function unconfirm(job) {
  for (const result of job.results.values()) result.confirmed = null;
}

function confirm(job, id, said) {
  const { type, signature } = job.nodes.get(id) ?? {};
  const outputs = job.results.get(id)?.outputs ?? new Map();
  const output = said ?? outputs.get(signature);
  if (!type || !output) return;
  outputs.delete(signature);
  outputs.set(signature, output);
  if (outputs.size > REMEMBERED) outputs.delete(outputs.keys().next().value);
  job.results.set(id, { type, outputs, latest: output, confirmed: signature });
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
    if (output?.text || output?.items) confirm(job, node, output);
  });
  for (const end of ["execution_success", "execution_error", "execution_interrupted"]) {
    onJob(end, (_, { prompt_id }) => jobs.delete(prompt_id));
  }
}
