/** True in a widget's frame on another site, where cookies and storage may be refused. */
export const isEmbedded = globalThis.location?.pathname.startsWith("/embed/") ?? false;
