import { useEffect, useState } from "react";

export default function Article({ path }) {
  const [article, setArticle] = useState();
  useEffect(() => {
    fetch(`/api${path}`).then(reply => reply.json()).then(setArticle, () => setArticle({ title: "Error", links: [] }));
  }, [path]);
  if (!article) return <p>Loading...</p>;
  return (
    <main>
      <title>{article.title}</title>
      <h1>{article.title}</h1>
      <img src="/photo.jpg" />
      <p>{article.text}</p>
      {article.links.map(link => <a key={link} href={link}>More</a>)}
    </main>
  );
}
