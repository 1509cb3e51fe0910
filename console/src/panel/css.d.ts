/** The bundler fetches a style sheet together with the module that imports it. */
declare module "*.css";
