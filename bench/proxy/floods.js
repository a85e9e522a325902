// Peers that send as fast as they can, in the shapes that cost most for each byte. Each runs until its socket closes.
const TINY_CHUNKS = Buffer.from("1\r\nx\r\n".repeat(50_000));
const ZEROS = Buffer.alloc(2 ** 18);

function repeat(socket, head, block) {
  const again = (error) => error || !socket.writable || socket.write(block, (failed) => setImmediate(again, failed));
  socket.write(head, again);
  return socket;
}

export const respondInTinyChunks = (socket) =>
  repeat(socket, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", TINY_CHUNKS);

export const uploadInTinyChunks = (socket, url, ...headers) =>
  repeat(socket, [`POST ${url} HTTP/1.1`, ...headers, "Transfer-Encoding: chunked", "", ""].join("\r\n"), TINY_CHUNKS);

export const respondInBulk = (socket) => repeat(socket, "HTTP/1.1 200 OK\r\n\r\n", ZEROS);
