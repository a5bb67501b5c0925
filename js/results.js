// Shows each node's result, and each reference's share of the total weight, on the node itself.
import { app } from "../../scripts/app.js";
import { element, setText } from "./gallery.js";
import { acceptDrops, showMoodboard } from "./moodboard.js";
import { placesIn, rootGraph } from "./places.js";
import { acceptTables, showPromptSet } from "./prompt_set.js";
import { followRuns, resultAt } from "./runs.js";
import { showSavedStyle } from "./saved_style.js";
import { describeShare, updateShares } from "./shares.js";

const PANELS = await (await fetch(new URL("panels.json", import.meta.url))).json(); // the height of each node's
const TABLES = ["StyleloomScore", "StyleloomCompare"];
const GALLERIES = {
  StyleloomMoodboard: showMoodboard,
  StyleloomLoadStyle: showSavedStyle,
  StyleloomPromptSet: showPromptSet,
};
const EARLIER = "From an earlier run:";
const REFRESH_MS = 200; // no event of the frontend covers every edit, undo and switch of tab
const panels = new WeakMap();

function addPanel(node) {
  const parts = ["styleloom-result", "styleloom-gallery"].map((className) => element("div", { className }));
  const panel = element("div", { className: "styleloom-panel" }, ...parts);
  panel.style.setProperty("--least-height", `${PANELS[node.comfyClass]}px`);
  panel.dataset.captureWheel = "true";
  const widget = node.addDOMWidget("result", "styleloom-result", panel, {
    serialize: false, // not in the API prompt
    selectOn: [], // raising the node at each click would add a step to undo
    getMinHeight: () => PANELS[node.comfyClass],
  });
  widget.serialize = false; // not in the workflow
  panels.set(node, panel);
}

function show(place) {
  const { node } = place;
  const { output, current } = resultAt(place);
  const text = [...new Set(output.text), ...(output.left_out ?? [])].join("\n\n");
  const isLive = node.comfyClass === "StyleloomPromptSet"; // its list follows the inputs
  const shown = [describeShare(place.id), current || isLive ? "" : EARLIER, text].filter(Boolean).join("\n");
  // After an undo or a switch of tab, Nodes 2.0 still shows the element of the node that had this id.
  const mounted = document.querySelectorAll(`[data-node-id="${CSS.escape(node.id)}"] .styleloom-panel`);
  for (const panel of mounted.length ? mounted : [panels.get(node)]) {
    const [result, gallery] = panel.children;
    // Only ever as text: it can come from a recording or a stranger's workflow.
    setText(result, shown);
    result.classList.toggle("styleloom-earlier", !current);
    result.classList.toggle("styleloom-table", TABLES.includes(node.comfyClass));
    if (node.comfyClass in GALLERIES) GALLERIES[node.comfyClass](gallery, place, output, current);
    else gallery.replaceChildren();
  }
}

function showAll() {
  updateShares();
  for (const place of placesIn(rootGraph())) {
    if (panels.has(place.node) && place.node.graph === app.canvas.graph) show(place);
  }
}

app.registerExtension({
  name: "Styleloom.results",
  setup() {
    const href = new URL("panels.css", import.meta.url);
    document.head.append(element("link", { rel: "stylesheet", href }));
    followRuns();
    setInterval(() => document.hidden || showAll(), REFRESH_MS);
  },
  nodeCreated(node) {
    if (node.comfyClass in PANELS) addPanel(node);
    if (node.comfyClass === "StyleloomMoodboard") acceptDrops(node);
    if (node.comfyClass === "StyleloomPromptSet") acceptTables(node);
  },
});
