export const EXIT = { allowed: 0, refused: 1, usage: 2, failed: 3 } as const;
