// A saved style's pictures, note and settings on Load Style, before any job has run.
import { answerTo, draw, element } from "./gallery.js";
import { isWired, widgetOf } from "./places.js";
import { percent } from "./shares.js";

const REFRESH_MS = 3000;

function tile({ thumbnail, share, caption }) {
  const image = element("img", { src: thumbnail, title: caption, draggable: false });
  return element("figure", { className: "styleloom-tile" }, image, percent(share));
}

function contents({ error, pictures, note, words, settings }) {
  if (!pictures) return [error ?? ""];
  const lines = [note, words && `Words: ${words}`, `Settings: ${settings.join(", ")}`];
  return [lines.filter(Boolean).join("\n"), element("div", { className: "styleloom-tiles" }, ...pictures.map(tile))];
}

export function showSavedStyle(gallery, { node }) {
  const name = !isWired(node, "name") && widgetOf(node, "name").value;
  const style = (name && answerTo("style", { name }, REFRESH_MS)) || {};
  draw(gallery, node, [name, style.stamp, style.error], () => contents(style));
}
