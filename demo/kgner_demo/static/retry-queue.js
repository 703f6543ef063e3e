// Sends the items of an array one at a time, in order, and resends an item until the server responds.
//   send(item)                  resolves to a response of kgner.postRequest
//   onResponse(item, response)  must remove the item from `items`, move it, or make it not ready
//   isReady(item)               items for which it is false are skipped
//   onUnreachable(response)     called after each failed attempt
//   onStop()                    called when no item is ready or the server is unreachable
kgner.createRetryQueue = (items, { send, onResponse, isReady = () => true, onUnreachable = () => {}, onStop = () => {} }) => {
  const RETRY_DELAY_MS = 1000;
  let isDraining = false;
  let drainPromise, flushTimer;

  const drain = async () => {
    isDraining = true;
    try {
      for (let item; (item = items.find(isReady)); ) {
        const response = await send(item);
        queue.isOffline = Boolean(response.unreached);
        if (queue.isOffline) {
          onUnreachable(response);
          return queue.scheduleFlush(RETRY_DELAY_MS);
        }
        await onResponse(item, response);
      }
    } finally {
      isDraining = false;
      queueMicrotask(onStop);
    }
  };

  const queue = {
    isOffline: false,
    // Starts sending. Resolves when no item is ready or an attempt has failed.
    flush() {
      clearTimeout(flushTimer);
      return isDraining ? drainPromise : (drainPromise = drain());
    },
    scheduleFlush(delayMs) {
      clearTimeout(flushTimer);
      flushTimer = setTimeout(queue.flush, delayMs);
    },
  };
  return queue;
};
