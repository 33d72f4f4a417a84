// A browser shows a notebook as raw JSON unless its link asks for a download.
document.addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll('a[href*="downloads/"]')) link.download = "";
});
