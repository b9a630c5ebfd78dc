// Moving the camera with the mouse, a finger or the keyboard.

export const ZOOM_STEP = Math.SQRT2;
const PAN_STEP = 60;

/** `frameOf` gives the pane's current frame. */
export function steer(canvas, camera, frameOf) {
  let last = null;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    last = event;
  };
  canvas.onlostpointercapture = () => (last = null);
  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerId !== last?.pointerId) return;
    camera.panBy(frameOf(), event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  });
  canvas.ondblclick = (event) => camera.zoomBy(event.shiftKey ? 0.5 : 2, frameOf(), event.offsetX, event.offsetY);

  const onWheel = (event) => {
    // The wheel scrolls the page until the picture has been clicked. A pinch comes as Ctrl and the wheel.
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== canvas) return;
    event.preventDefault();
    const amount = Math.max(-50, Math.min(50, event.deltaY * (event.deltaMode ? 20 : 1)));
    camera.zoomBy(2 ** (-amount / 120), frameOf(), event.offsetX, event.offsetY);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  const keys = {
    "+": (frame) => camera.zoomBy(ZOOM_STEP, frame),
    "=": (frame) => camera.zoomBy(ZOOM_STEP, frame),
    "-": (frame) => camera.zoomBy(1 / ZOOM_STEP, frame),
    0: () => camera.fit(),
    1: (frame) => camera.actualSize(frame),
    ArrowLeft: (frame) => camera.panBy(frame, PAN_STEP, 0),
    ArrowRight: (frame) => camera.panBy(frame, -PAN_STEP, 0),
    ArrowUp: (frame) => camera.panBy(frame, 0, PAN_STEP),
    ArrowDown: (frame) => camera.panBy(frame, 0, -PAN_STEP),
  };
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](frameOf());
  };
}
