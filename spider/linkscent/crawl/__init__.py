"""The focused crawler.

A page goes through these modules in order: scheduler, downloader, parse_queue, outages, request_log and batch_ranker.
pipeline calls the last four, engine is the loop that drives them all, and crawler sets them up. runner has `crawl`.
"""
