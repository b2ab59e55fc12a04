// Renders the element tree that whyrec/views/diagram builds, and reports the user's actions.
// Strings become text nodes and attribute values only, so users' text is never parsed as markup.
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SLIDER_STEP = 0.05;

function createNode(tree, inSvg) {
  if (typeof tree === "string") return document.createTextNode(tree);
  const [tag, attributes, ...children] = tree;
  inSvg ||= tag === "svg";
  const node = inSvg ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (attributes["data-tip"]) node.setAttribute("aria-label", attributes["data-tip"]);
  node.append(...children.map((child) => createNode(child, inSvg)));
  return node;
}

// Highlights the marks whose data-path lists the target's data-trace, and shows its data-tip.
function highlightPath(root, target) {
  const { trace, tip } = target?.closest("[data-tip], [data-trace]")?.dataset ?? {};
  root.querySelector(".tip")?.replaceChildren(tip ?? "");
  if (root.dataset.tracing === trace) return;
  if (trace) root.dataset.tracing = trace; else delete root.dataset.tracing;
  for (const mark of root.querySelectorAll("[data-path]")) {
    mark.classList.toggle("lit", mark.dataset.path.split(" ").includes(trace));
  }
}

function focusNearest(root, origin, [directionX, directionY]) {
  const getCenter = (node) => {
    const box = node.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const [originX, originY] = getCenter(origin);
  const candidates = [...root.querySelectorAll("svg [tabindex]")].map((node) => {
    const [x, y] = getCenter(node);
    const along = (x - originX) * directionX + (y - originY) * directionY;
    const across = Math.abs((x - originX) * directionY + (y - originY) * directionX);
    return { node, along, distance: along + 4 * across };
  });
  candidates.filter(({ along }) => along > 2).sort((a, b) => a.distance - b.distance)[0]?.node.focus();
}

function setSlider(slider, value) {
  const clamped = Math.round(100 * Math.min(1, Math.max(0, value))) / 100;
  slider.setAttribute("aria-valuenow", clamped);
  slider.style.setProperty("--value", clamped);
  slider.querySelector("text").textContent = `${Math.round(100 * clamped)}%`;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".diagram");
  if (root.source === data.tree) return;
  const focusedKey = root.getRootNode().activeElement?.dataset.key;
  const previousScene = root.querySelector("svg")?.dataset.scene;
  root.source = data.tree;
  root.replaceChildren(createNode(JSON.parse(data.tree), false));
  delete root.dataset.tracing;
  const scene = root.querySelector("svg");
  scene.classList.toggle("entering", scene.dataset.scene !== previousScene);
  if (focusedKey) {
    const selector = `[data-key="${CSS.escape(focusedKey)}"]`;
    const target = root.querySelector(selector) ?? root.querySelector("[data-escape]")
      ?? root.querySelector("button");
    target?.focus({ preventScroll: true });
    if (target?.matches(":focus-visible")) highlightPath(root, target);
  }

  const sendAction = (node) => {
    if (!node) return;
    const value = node.getAttribute("aria-valuenow");
    setTriggerValue("action", { ...JSON.parse(node.dataset.action), ...(value && { value: +value }) });
  };
  root.onpointerover = ({ target }) => highlightPath(root, target);
  root.onpointerleave = () => highlightPath(root, null);
  root.onkeyup = ({ target, key }) => {
    if (key !== "Escape") highlightPath(root, target);
    if (key.match(/^Arrow(Left|Right)/) && target.matches("[role=slider]")) sendAction(target);
  };
  if (!root.hasFocusListeners) {
    root.hasFocusListeners = true;
    root.addEventListener("focusin", ({ target }) => {
      if (target.matches(":focus-visible")) highlightPath(root, target);
    });
    root.addEventListener("focusout", () => highlightPath(root, null));
  }
  root.onclick = ({ target }) => sendAction(target.closest("[data-action]:not([role=slider])"));
  root.onpointerdown = (event) => {
    const slider = event.target.closest("[role=slider]");
    if (!slider) return;
    const track = slider.querySelector(".track").getBoundingClientRect();
    slider.setPointerCapture(event.pointerId);
    slider.onpointermove = ({ clientX }) => setSlider(slider, (clientX - track.x) / track.width);
    slider.onpointerup = () => {
      slider.onpointermove = null;
      sendAction(slider);
    };
    slider.onpointermove(event);
  };
  root.onkeydown = (event) => {
    const { target, key } = event;
    if (key === "Escape") sendAction(root.querySelector("[data-escape]"));
    else if (!target.closest("svg")) return;
    else if (ARROWS[key]?.[0] && target.matches("[role=slider]")) {
      setSlider(target, +target.getAttribute("aria-valuenow") + ARROWS[key][0] * SLIDER_STEP);
    } else if (ARROWS[key]) focusNearest(root, target, ARROWS[key]);
    else if (key === "Enter" || key === " ") sendAction(target.closest("[data-action]"));
    else return;
    event.preventDefault();
  };
}
