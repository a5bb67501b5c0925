// Shows each node's result, and each reference's share of the total weight, on the node itself.
import { app } from "../../scripts/app.js";
import { followRuns, placesIn, resultAt, rootGraph } from "./runs.js";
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
  StyleloomComposePrompt: 170,
  StyleloomScore: 260,
  StyleloomCompare: 180,
};
const TABLES = ["StyleloomScore", "StyleloomCompare"];
const WEIGHTED = ["StyleloomReference", "StyleloomPalette", "StyleloomLoadStyle"];
const EARLIER = "From an earlier run:";
const REFRESH_MS = 200; // no event of the frontend covers every edit, undo and switch of tab
const panels = new WeakMap();

function addPanel(node) {
  const element = document.createElement("div");
  element.className = "styleloom-result";
  element.style.cssText = `box-sizing: border-box; height: 100%; padding: 2px 6px; overflow: auto; user-select: text;
    width: 100%; max-height: 400px; contain: inline-size;
    font: 12px/1.3 monospace; color: var(--input-text); overflow-wrap: anywhere;`;
  const widget = node.addDOMWidget("result", "styleloom-result", element, {
    serialize: false, // not in the API prompt
    getMinHeight: () => PANELS[node.comfyClass],
  });
  widget.serialize = false; // not in the workflow
  panels.set(node, element);
}

function show(place) {
  const { node } = place;
  const { text, current } = resultAt(place);
  const share = WEIGHTED.includes(node.comfyClass) ? shareOf(node) : "";
  const shown = [share, current ? "" : EARLIER, text].filter(Boolean).join("\n");
  // After an undo or a switch of tab, Nodes 2.0 still shows the element of the node that had this id.
  const mounted = document.querySelectorAll(`[data-node-id="${CSS.escape(node.id)}"] .styleloom-result`);
  for (const element of [panels.get(node), ...mounted]) {
    // Only ever as text: it can come from a recording or a stranger's workflow.
    if (element.textContent !== shown) element.textContent = shown;
    element.style.opacity = current ? 1 : 0.5;
    element.style.whiteSpace = TABLES.includes(node.comfyClass) ? "pre" : "pre-wrap";
  }
}

function showAll() {
  const visible = [...placesIn(rootGraph())].filter(({ node }) => panels.has(node) && node.graph === app.canvas.graph);
  visible.forEach(show);
}

app.registerExtension({
  name: "Styleloom.results",
  setup() {
    followRuns();
    setInterval(showAll, REFRESH_MS);
  },
  nodeCreated(node) {
    if (node.comfyClass in PANELS) addPanel(node);
  },
});
