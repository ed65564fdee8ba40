// `counts` holds the fields of a Slider in blocks.py.
const element = (id) => document.getElementById(id);
const ratio = (part, whole) => (whole ? part / whole : 0);

// Move a chart's dot. Both of its axes run from 0 to 1.
function moveMarker(id, x, y) {
  const [left, right, top, bottom] = element(id).dataset.box.split(" ").map(Number);
  element(id).setAttribute("cx", left + x * (right - left));
  element(id).setAttribute("cy", bottom + y * (top - bottom));
}

function update() {
  const position = Number(element("slider").value);
  const threshold = counts.thresholds[position];
  const tp = counts.true_positives[position];
  const fp = counts.false_positives[position];
  const fn = counts.positives - tp;
  const tn = counts.negatives - fp;
  const precision = ratio(tp, tp + fp);
  const recall = ratio(tp, tp + fn);
  const f1 = ratio(2 * tp, 2 * tp + fp + fn);

  for (const [id, rows] of Object.entries({ tp, fp, fn, tn })) element(id).textContent = rows.toLocaleString("en");
  for (const [id, score] of Object.entries({ precision, recall, f1 })) element(id).textContent = score.toFixed(3);
  element("threshold").textContent = threshold.toFixed(4);
  moveMarker("on-precision", recall, precision);
  moveMarker("on-f1", threshold, f1);
}

element("slider").addEventListener("input", update);
// The charts come after this script.
document.addEventListener("DOMContentLoaded", update);
