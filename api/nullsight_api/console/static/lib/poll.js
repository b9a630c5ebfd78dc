// Keeping a page up to date. One short request at a time: a stream for each job would use up the browser's connections.

const AFTER_FAILURE = 2000;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Call `step` until the page is left. It returns the milliseconds until its next call, or null to stop.
 * `report` is told each failure, and null after each success.
 */
export async function poll(signal, step, report) {
  for (let wait = 0; wait != null;) {
    await pause(wait);
    if (document.hidden)
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    if (signal.aborted) return;
    try {
      wait = await step();
      report(null);
    } catch (error) {
      report(error);
      wait = error.status === 404 ? null : AFTER_FAILURE;
    }
  }
}
