// Shows each node's result, and each reference's share of the total weight, on the node itself.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { shareOf } from "./shares.js";

// The height of each node's panel. devtools/graph.py reads these lines to lay out the templates.
const PANELS = {
  StyleloomReference: 36,
  StyleloomPalette: 36,
  StyleloomApply: 52,
  StyleloomRestyle: 52,
  StyleloomAlignBatch: 52,
  StyleloomLoadStyle: 80,
  StyleloomSaveStyle: 36,
  StyleloomCaption: 70,
  StyleloomTranscribe: 70,
  StyleloomMusicTags: 110,
  StyleloomVoiceTone: 70,
  StyleloomWeather: 110,
  StyleloomComposePrompt: 110,
  StyleloomScore: 260,
  StyleloomCompare: 180,
};
const TABLES = ["StyleloomScore", "StyleloomCompare"];
const WEIGHTED = ["StyleloomReference", "StyleloomPalette", "StyleloomLoadStyle"];
const panels = new WeakMap();

function addPanel(node) {
  const element = document.createElement("div");
  element.className = "styleloom-result";
  element.style.cssText = `box-sizing: border-box; height: 100%; padding: 2px 6px; overflow: auto; user-select: text;
    width: 100%; max-height: 400px; contain: inline-size;
    font: 12px/1.3 monospace; color: var(--input-text); overflow-wrap: anywhere;
    white-space: ${TABLES.includes(node.comfyClass) ? "pre" : "pre-wrap"};`;
  const widget = node.addDOMWidget("result", "styleloom-result", element, {
    serialize: false, // not in the API prompt
    getMinHeight: () => PANELS[node.comfyClass],
  });
  widget.serialize = false; // not in the workflow
  panels.set(node, { element, share: "", result: "" });
}

function show(node, change) {
  const panel = panels.get(node);
  if (!panel) return;
  Object.assign(panel, change);
  // Only ever as text: it can come from a recording or a stranger's workflow.
  panel.element.textContent = [panel.share, panel.result].filter(Boolean).join("\n");
}

function showShares() {
  for (const node of app.canvas?.graph?.nodes ?? []) {
    if (WEIGHTED.includes(node.comfyClass)) show(node, { share: shareOf(node) });
  }
}

app.registerExtension({
  name: "Styleloom.results",
  setup() {
    api.addEventListener("graphChanged", showShares);
  },
  afterConfigureGraph: showShares,
  nodeCreated(node) {
    if (!(node.comfyClass in PANELS)) return;
    addPanel(node);
    const earlier = node.onExecuted;
    node.onExecuted = function (output) {
      earlier?.call(this, output);
      show(this, { result: (output?.text ?? []).join("\n\n") });
    };
  },
});
