import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";

const Article = lazy(() => import("./article.jsx"));

createRoot(document.getElementById("root")).render(
  <Suspense fallback={<p>Loading...</p>}>
    <Article path={location.pathname} />
  </Suspense>,
);
