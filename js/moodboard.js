// The Moodboard's thumbnails. All that the user sets there is kept in the node's `pictures` input.
import { answerTo, draw, element, setText } from "./gallery.js";
import { onNodeDrop, onPanelDrop, setInput, upload, warn } from "./editing.js";
import { isWired, widgetOf } from "./places.js";
import { percent, shareOf } from "./shares.js";

const PICTURE_FILE = /\.(png|jpe?g|jfif|webp|tiff?|gif|bmp|avif)$/i;
const MAX_WEIGHT = 1000;
const REFRESH_MS = 3000;
const USUAL = { weight: 1, on: true };
const lastBoards = new WeakMap(); // shown while the server is asked about an edit

function entriesOf(node) {
  const text = widgetOf(node, "pictures").value.trim();
  try {
    const items = /^[[{]/.test(text) ? [JSON.parse(text)].flat() : text.split(/\s*\n\s*/).filter(Boolean);
    return items.map((item) => (typeof item === "string" ? { file: item } : item)).filter((entry) => entry?.file);
  } catch {
    return []; // the server says what is wrong
  }
}

function store(node, entries) {
  setInput(node, "pictures", entries.length ? JSON.stringify(entries) : "");
}

function change(node, { file, in_folder }, values) {
  const entries = entriesOf(node);
  if (!entries.some((entry) => entry.file === file)) entries.push(in_folder ? { file, in_folder } : { file });
  store(node, entries.map((entry) => (entry.file === file ? { ...entry, ...values } : entry)));
}

async function uploadPicture(file) {
  if (!PICTURE_FILE.test(file.name)) throw new Error("not a picture that Styleloom can read");
  return upload(file);
}

async function add(node, files) {
  const added = [];
  const skipped = [];
  for (const file of [...files]) {
    await uploadPicture(file).then(
      (name) => added.push(name),
      (error) => skipped.push(`${file.name}: ${error.message}`),
    );
  }
  const entries = entriesOf(node).map((entry) => (added.includes(entry.file) ? { ...entry, in_folder: false } : entry));
  const fresh = [...new Set(added)].filter((file) => !entries.some((entry) => entry.file === file));
  store(node, [...entries, ...fresh.map((file) => ({ file }))]);
  if (skipped.length) warn("Skipped", skipped.join("\n"));
}

function tile(node, about) {
  const { file, in_folder, wired } = about;
  const on = element("input", { type: "checkbox", title: "Use this picture" });
  on.onchange = () => change(node, about, { on: on.checked });
  const weight = element("input", { type: "number", min: 0, max: MAX_WEIGHT, step: "any", title: "Weight" });
  weight.onchange = () => {
    if (weight.value !== "") change(node, about, { weight: Math.min(Math.max(weight.valueAsNumber, 0), MAX_WEIGHT) });
  };
  const remove = element("button", { textContent: "\u00d7", title: "Remove from the board", hidden: in_folder || wired });
  remove.onclick = () => store(node, entriesOf(node).filter((entry) => entry.file !== file));
  const image = element("img", { alt: file.split("/").pop(), title: file, draggable: false });
  return element("figure", { className: "styleloom-tile" }, image, on, weight, element("span"), remove);
}

function contents(node, tiles) {
  const chooser = element("input", { type: "file", multiple: true, hidden: true });
  chooser.onchange = () => add(node, chooser.files).then(() => (chooser.value = ""));
  const button = element("button", { className: "styleloom-add", textContent: "Add pictures, or drop them here" });
  button.onclick = () => chooser.click();
  const grid = element("div", { className: "styleloom-tiles" }, ...tiles.map((about) => tile(node, about)));
  grid.onpointerdown = (event) => event.stopPropagation(); // or Nodes 2.0 would drag the node
  return [button, grid, element("div"), chooser];
}

// The files as the server finds them, and the pictures that last came by wire, with the weights that they have now.
function boardOf(node, output) {
  const [pictures, folder] = ["pictures", "folder"].map((name) => (isWired(node, name) ? "" : widgetOf(node, name).value));
  const board = answerTo("moodboard", { pictures, folder }, REFRESH_MS) ?? lastBoards.get(node) ?? {};
  lastBoards.set(node, board);
  // A mistyped folder does not hide the pictures that were dropped.
  const found = board.tiles ?? answerTo("moodboard", { pictures, folder: "" }, REFRESH_MS)?.tiles ?? [];
  const files = found.map((about) => {
    const { thumbnail, error } = (!about.problem && answerTo("thumbnail", { file: about.file, stamp: about.stamp })) || {};
    return { ...about, thumbnail, problem: about.problem || error };
  });
  const thumbnails = (isWired(node, "images") && output.thumbnails) || [];
  const wired = thumbnails.map((thumbnail, index) => ({ file: `#${index + 1}`, wired: true, thumbnail }));
  const entries = new Map(entriesOf(node).map((entry) => [entry.file, entry]));
  const tiles = [...files, ...wired].map((about) => ({ ...about, ...USUAL, ...entries.get(about.file) }));
  const isWhole = !isWired(node, "pictures") && !isWired(node, "folder") && (wired.length || !isWired(node, "images"));
  return { tiles, isWhole, error: board.error };
}

export function showMoodboard(gallery, { node, id }, output) {
  const { tiles: all, isWhole, error } = boardOf(node, output);
  const tiles = all.filter((about) => !(about.in_folder && about.problem));
  draw(gallery, node, tiles.map(({ file, in_folder }) => [file, in_folder]), () => contents(node, tiles));
  onPanelDrop(gallery, (files) => add(node, files));
  const [, grid, messages] = gallery.children;
  const weightOf = (about) => (about.on && !about.problem ? about.weight : 0);
  const total = tiles.reduce((sum, about) => sum + weightOf(about), 0);
  tiles.forEach((about, index) => {
    const [image, on, weight, share] = grid.children[index].children;
    grid.children[index].classList.toggle("styleloom-off", !weightOf(about));
    if (about.thumbnail && image.src !== about.thumbnail) image.src = about.thumbnail;
    on.checked = about.on;
    if (document.activeElement !== weight) weight.value = about.weight;
    setText(share, isWhole && total ? percent(((shareOf(id) ?? 1) * weightOf(about)) / total) : "");
  });
  const problems = all.filter((about) => about.problem).map(({ file, problem }) => `${file}: ${problem}`);
  setText(messages, [error, ...problems].filter(Boolean).join("\n"));
}

export function acceptDrops(node) {
  const pictures = widgetOf(node, "pictures");
  pictures.hidden = pictures.options.hidden = true; // the thumbnails stand for it
  onNodeDrop(node, (files) => add(node, files));
}
