// A hidden tab's own timers slow to one a minute; a worker's do not. The alarm must still sound.
setInterval(() => postMessage(null), 1000);
