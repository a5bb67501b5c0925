// What the panels that change their node's inputs have in common.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { widgetOf } from "./places.js";

const UPLOADS = "styleloom"; // a folder in the input folder

export function setInput(node, name, value) {
  app.canvas.emitBeforeChange(); // for undo, and to save the workflow
  widgetOf(node, name).value = value;
  widgetOf(node, name).callback?.(value); // by which Nodes 2.0 learns of it
  app.canvas.emitAfterChange();
}

// Gives the file's path in the input folder. The host's route takes any file, and never writes over another.
export async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", UPLOADS);
  const reply = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!reply.ok) throw new Error(`the server answered ${reply.status} ${reply.statusText}`);
  return `${UPLOADS}/${(await reply.json()).name}`;
}

export function warn(summary, detail) {
  app.extensionManager.toast.add({ severity: "warn", summary, detail, life: 10_000 });
}

export function onNodeDrop(node, take) {
  node.onDragOver = (event) => event.dataTransfer?.types.includes("Files") ?? false;
  node.onDragDrop = (event) => (take(event.dataTransfer.files), true);
}

export function onPanelDrop(gallery, take) {
  const panel = gallery.parentElement;
  panel.ondragover = (event) => event.preventDefault();
  panel.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    take(event.dataTransfer.files);
  };
}
