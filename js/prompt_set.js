// Prompt Set's numbered items, as the server reads its inputs, and the way to give it a CSV file.
import { onNodeDrop, onPanelDrop, setInput, upload, warn } from "./editing.js";
import { answerTo, ask, draw, element } from "./gallery.js";
import { isWired, widgetOf } from "./places.js";

const INPUTS = ["prompts", "only", "reroll", "file"];
const FILE_REFRESH_MS = 3000;
const lastAnswers = new WeakMap(); // shown while the server is asked about an edit

function inputsOf(node) {
  return Object.fromEntries(INPUTS.map((name) => [name, isWired(node, name) ? "" : widgetOf(node, name).value]));
}

async function useFile(node, [file]) {
  if (!file) return;
  await upload(file).then(
    (path) => setInput(node, "file", path),
    (error) => warn("Not uploaded", `${file.name}: ${error.message}`),
  );
}

async function reroll(node, again) {
  const { error, ...inputs } = await ask("set", { ...inputsOf(node), again });
  if (error) warn("Not re-rolled", error);
  for (const [name, value] of Object.entries(inputs)) setInput(node, name, value);
}

function row(node, { item, name, prompt, negative, reroll: rolls, drawn = true }, canReroll) {
  const words = [name && `${name}: `, prompt, negative && ` (not: ${negative})`].filter(Boolean).join("");
  const button = element("button", { textContent: `\u21bb${rolls || ""}`, title: "Re-roll", disabled: !canReroll });
  button.onclick = () => reroll(node, item);
  const className = `styleloom-item${drawn ? "" : " styleloom-earlier"}`;
  const parts = [element("span", {}, `${item}.`), element("span", { title: words }, words), button];
  return element("div", { className }, ...parts);
}

function contents(node, { error, items = [], total, drawn }, isLive, fromFile) {
  const chooser = element("input", { type: "file", accept: ".csv,.tsv,.txt", hidden: true });
  chooser.onchange = () => useFile(node, chooser.files).then(() => (chooser.value = ""));
  const textContent = fromFile ? "From `file`. Go back to `prompts`" : "Choose a CSV file, or drop it here";
  const button = element("button", { className: "styleloom-add", textContent });
  button.onclick = () => (fromFile ? setInput(node, "file", "") : chooser.click());
  const count = total ? `${drawn === total ? "" : `${drawn} of `}${total} picture${total === 1 ? "" : "s"}` : "";
  const rows = items.map((item) => row(node, item, isLive && !isWired(node, "reroll")));
  const more = total > items.length ? `and ${total - items.length} more` : "";
  return [button, element("div", {}, error ?? count), ...rows, more, chooser];
}

export function showPromptSet(gallery, { node }, output, current) {
  const inputs = inputsOf(node);
  const fromFile = Boolean(inputs.file.trim());
  const isLive = !["only", "file", ...(fromFile ? [] : ["prompts"])].some((name) => isWired(node, name));
  const answer = isLive
    ? (answerTo("set", inputs, fromFile ? FILE_REFRESH_MS : Infinity) ?? lastAnswers.get(node) ?? {})
    : { items: current ? output.items : [] };
  lastAnswers.set(node, answer);
  draw(gallery, node, [answer, isLive, fromFile], () => contents(node, answer, isLive, fromFile));
  onPanelDrop(gallery, (files) => useFile(node, files));
}

export function acceptTables(node) {
  onNodeDrop(node, (files) => useFile(node, files));
}
