/**
 * Marks the options of a connection that a gate has judged, so that an installed guard lets it be. The key is global
 * because a process may hold several copies of samehost.
 */
export const OWN_DIAL: unique symbol = Symbol.for("samehost.ownDial");
